"""From a design and its rows to a fit."""
