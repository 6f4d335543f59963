"""Reads a URDF as it is published: checks it, mends it, and finds its shapes and its tags."""
