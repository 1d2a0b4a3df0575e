"""Frames from videos and cameras."""
