"""A large network teaches a small one, on pictures that need no sensor's labels."""
