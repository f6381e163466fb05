"""The checks of the audit. Each takes the labels joined with the facts of their audio."""
