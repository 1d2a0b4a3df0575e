"""Simulated streets and rooms, with exact depth."""
