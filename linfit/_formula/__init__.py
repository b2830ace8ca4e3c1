"""Formula text to terms and expression trees. Knows no data."""
