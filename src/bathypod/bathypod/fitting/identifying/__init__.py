"""Fits a robot file to measurements: drops, tows and recorded runs."""
