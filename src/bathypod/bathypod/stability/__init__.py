"""Whether a chain of joints holds its posture: the Hessian of its energy, and searches over pressures."""
