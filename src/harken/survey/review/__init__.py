"""Reviewers' verdicts on detections, the queues that offer detections, and estimates of precision."""
