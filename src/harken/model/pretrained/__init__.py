"""Download pretrained encoders, convert them to model files, and store them by name."""
