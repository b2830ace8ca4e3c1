"""Plots. matplotlib is imported on first use."""
