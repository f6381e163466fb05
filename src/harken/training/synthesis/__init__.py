"""Make synthetic examples from a few labelled calls."""
