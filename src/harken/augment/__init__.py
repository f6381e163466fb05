"""Transforms of whole training batches, and synthetic sound."""
