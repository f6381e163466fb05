"""Measure how good a model is, and set its calibration, thresholds and priors."""
