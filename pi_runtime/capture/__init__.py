"""Frames from pictures, videos and cameras."""
