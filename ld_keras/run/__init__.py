"""A run's folder, its checkpoints, and what it began with."""
