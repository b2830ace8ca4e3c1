"""The reference grid, marginal means and their comparisons."""
