"""What is in a capture, what is wrong with it, and what to do about that."""
