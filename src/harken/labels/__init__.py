"""The labels table: reading and writing it, auditing it, and splitting it for validation."""
