"""Audio containers, and the repair of their faults."""
