"""The model file, the code that runs its network, and the pretrained models."""
