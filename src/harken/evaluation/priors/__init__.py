"""Where and when each class is likely, as bounded offsets to logits."""
