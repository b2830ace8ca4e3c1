"""What analyses share: estimates, covariances, distributions, values by row and sub-models."""
