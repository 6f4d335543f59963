"""One small file for each node. A node only converts messages and calls a class of the core."""
