"""Covariances that do not assume a constant variance, or independence."""
