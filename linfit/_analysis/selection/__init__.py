"""Choosing among terms."""
