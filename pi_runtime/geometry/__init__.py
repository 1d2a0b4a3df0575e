"""Cameras, views and what stands on the ground."""
