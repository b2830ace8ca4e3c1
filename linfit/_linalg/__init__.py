"""Least squares on a triangle. Knows only arrays."""
