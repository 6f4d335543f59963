"""The one runner of trials, on which every search and fit stands: variants of a robot, their walks, and workers."""
