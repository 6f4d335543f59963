"""Model parameters from bench measurements."""
