"""Teach a compact student to follow any model on unlabelled audio."""
