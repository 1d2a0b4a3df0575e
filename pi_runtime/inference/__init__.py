"""A model's file, and the way from a frame through its network to metres."""
