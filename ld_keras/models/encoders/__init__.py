"""Image encoders, and their published weights."""
