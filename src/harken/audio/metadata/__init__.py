"""Read the recorder, clock time and position from a recording's metadata and file name."""
