"""Reads a survey of the seabed, from a raster or a table of soundings, and places it under the robot."""
