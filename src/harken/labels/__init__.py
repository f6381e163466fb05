"""The labels table: readers and writers, grouped splits and the audit."""
