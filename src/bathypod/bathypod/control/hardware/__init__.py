"""Converts between the safety gate's commands and the signals of real motors and regulators."""
