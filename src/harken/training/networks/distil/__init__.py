"""Distillation: train a compact student to imitate any model on unlabelled audio."""
