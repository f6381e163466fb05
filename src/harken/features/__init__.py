"""Front ends that turn samples into a network's input, and other analyses of spectrograms."""
