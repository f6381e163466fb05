"""The survey report: one module for each of its sections."""
