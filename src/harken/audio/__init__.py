"""Find, decode and repair recordings, and read their clock time and place."""
