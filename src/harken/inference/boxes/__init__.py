"""Draw a box round each call of an event, in time and frequency."""
