"""From a formula and data to the columns of a design."""
