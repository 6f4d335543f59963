"""The entry point of every program in this package."""

import gc
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
PARENT = os.getppid()
"""Taken before the slow imports, during which it could die."""
_NICENESS = -10


def prepare_for_ticks() -> None:
    """Keep other programs and Python's garbage collector from delaying this one."""
    gc.freeze()  # A full collection would otherwise walk every object of every library.
    take_priority(os.getpid())


def take_priority(process: int) -> None:
    """For all its threads, if the system allows that."""
    for thread in Path(f"/proc/{process}/task").iterdir():
        with suppress(PermissionError, ProcessLookupError):
            niceness = min(_NICENESS, os.getpriority(os.PRIO_PROCESS, int(thread.name)))
            os.setpriority(os.PRIO_PROCESS, int(thread.name), niceness)


def main() -> None:
    """Imports take seconds. Until a node takes over the signal, Ctrl-C has nothing to finish and just ends it."""
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: os._exit(0))
    # On matrices this small, more threads only wait for each other.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    import_module(f"bathypod_nodes.{Path(sys.argv[0]).name}").main()
