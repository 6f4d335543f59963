"""Chooses and places muscles for a robot that has none, and shows how a layout meets its needs."""
