"""Scanning, and the folder that holds a scan's results."""
