"""The board's health, and watts from meters and their logs."""
