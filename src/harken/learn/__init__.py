"""Training. No other package imports torch."""
