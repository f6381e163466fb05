"""Front ends that turn samples into what a network sees."""
