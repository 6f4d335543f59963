"""Many runs of one robot: a grid of settings, or a search for a better gait."""
