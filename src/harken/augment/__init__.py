"""Data augmentation of training batches, and the synthesis of training audio."""
