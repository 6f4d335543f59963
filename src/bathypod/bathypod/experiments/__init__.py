"""Whole runs of a simulated robot: each is measured, judged and, if that is asked for, saved."""
