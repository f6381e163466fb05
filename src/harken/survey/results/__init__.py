"""From detections to results: histories, activity through the day, and clips."""
