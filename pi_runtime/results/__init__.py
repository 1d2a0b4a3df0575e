"""A frame's depth, and its pictures and files."""
