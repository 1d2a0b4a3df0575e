"""Depth from a running camera."""
