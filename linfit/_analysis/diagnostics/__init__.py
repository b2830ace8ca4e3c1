"""Checks of a model: influence, collinearity and its assumptions."""
