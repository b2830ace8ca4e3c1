"""Analyses of variance."""
