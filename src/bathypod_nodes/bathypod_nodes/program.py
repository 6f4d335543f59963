"""The entry point of every program in this package."""

import os
import signal
import sys
from importlib import import_module
from pathlib import Path


def main() -> None:
    """Imports take seconds. Until a node takes over the signal, Ctrl-C has nothing to finish and just ends it."""
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    import_module(f"bathypod_nodes.{Path(sys.argv[0]).name}").main()
