"""Pretrained encoders: fetch them, convert them to model files, and keep them."""
