"""Does jobs on this machine's cores, or on a Dask cluster."""

import os
import pickle
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool
from typing import Any, Protocol, TypeVar

from joblib import Parallel, delayed

from bathypod.base.errors import ComputationError

Answer = TypeVar("Answer")
Jobs = Iterable[tuple[int, Callable[[], Answer]]]
"""Numbered functions that can be pickled. They are taken only as workers fall free."""


class Workers(Protocol):
    def run(self, jobs: Jobs[Answer]) -> Iterator[tuple[int, Answer]]:
        """Each job's number and answer, as soon as it is done."""
        ...


class LocalWorkers:
    def __init__(self, count: int | None = None) -> None:
        """By default, one process for each core. A single worker is this process."""
        self._count = count or -1

    def run(self, jobs: Jobs[Answer]) -> Iterator[tuple[int, Answer]]:
        # No batches, since a kill would lose the finished runs in one.
        parallel = Parallel(
            self._count,
            return_as="generator_unordered",
            batch_size=1,
            initializer=_serve,
            initargs=(os.getpid(),),
        )
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*unnecessary computation time")  # On Ctrl-C.
                yield from parallel(delayed(do_job)(number, pack(job)) for number, job in jobs)
        except BrokenProcessPool:
            raise ComputationError("a worker was killed, perhaps for lack of memory") from None


def run_in_order(workers: Workers, jobs: Iterable[Callable[[], Answer]]) -> list[Answer]:
    answers = dict(workers.run(enumerate(jobs)))
    return [answers[number] for number in range(len(answers))]


def pack(job: Callable[[], Any]) -> bytes:
    """Protocol 5 keeps a robot's arrays read-only. Numba would compile every kernel again for others."""
    return pickle.dumps(job, protocol=5)


def do_job(number: int, packed: bytes) -> tuple[int, Any]:
    return number, pickle.loads(packed)()


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
