"""Makes a robot that walks from the URDF of one with four, six or eight legs."""
