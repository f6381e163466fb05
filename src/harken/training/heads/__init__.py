"""Fit a classifier to an encoder's features, without PyTorch."""
