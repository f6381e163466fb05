"""How good a model is: metrics, calibration, thresholds and priors."""
