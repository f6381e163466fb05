"""Turn detections into results: detection histories, activity by hour of the day, and clips."""
