"""Scanning, the survey folder that stores a scan's results, and the review and analysis of those results."""
