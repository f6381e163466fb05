"""Priors on where and when each class occurs, applied as bounded offsets to logits."""
