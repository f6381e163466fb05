"""Fit a linear classifier, called a head, to an encoder's features, without PyTorch."""
