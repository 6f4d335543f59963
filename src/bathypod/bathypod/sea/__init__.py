"""The seabed and the moving water around a robot."""
