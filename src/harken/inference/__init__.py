"""From audio to scores and detections: all that predicting, embedding, evaluating and scanning share."""
