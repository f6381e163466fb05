"""Plots, HTML reports and the review app."""
