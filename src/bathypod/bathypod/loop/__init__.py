"""Wires the controllers to a plant, in one process."""
