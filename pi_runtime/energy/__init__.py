"""Watts from meters and their logs, and joules from watts."""
