"""Plots, and the geometry of markers."""
