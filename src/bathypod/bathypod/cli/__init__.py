"""The `bathypod` command: one module a subcommand.

A subcommand imports what it computes with inside its function, so that each starts only as slowly as it must.
"""
