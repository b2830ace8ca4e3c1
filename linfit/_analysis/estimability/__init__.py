"""What a rank-deficient model can estimate and test."""
