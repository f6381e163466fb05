"""The model file, and the one engine from audio to windows to scores."""
