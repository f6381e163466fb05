"""What people say of detections: verdicts, the queues that ask for them, and checked precision."""
