"""What a recording says of its recorder, clock time and place."""
