"""Turn audio into scores and detections. Prediction, embedding, evaluation and scanning all share this."""
