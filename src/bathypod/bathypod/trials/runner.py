"""Runs the jobs of a search on this machine's cores or on a cluster, with the same answers for any number of workers.

A job is a function of no arguments that can be pickled, and whose answer depends on nothing else.
"""

import hashlib
import os
import pickle
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypeVar

from joblib import Parallel, cpu_count, delayed

from bathypod.base.arguments import check_count
from bathypod.base.errors import ComputationError, InputError
from bathypod.base.results import Progress, log

Answer = TypeVar("Answer")
Key = TypeVar("Key")
Job = Callable[[], Answer]
_Packed = Iterable[tuple[int, bytes]]

_CONNECT_TIMEOUT = 10
_JOBS_PER_THREAD = 3
"""A cluster is sent this many jobs ahead, which keeps its workers busy without holding a whole grid in memory."""


class Runner:
    """The workers of one call of a public function, and its progress. Use it in a `with` block."""

    def __init__(
        self, jobs: int | None = None, scheduler: str | None = None, progress: Progress | None = None
    ) -> None:
        """Use `jobs` processes, by default one for each core, or else the workers of a Dask `scheduler`."""
        if jobs is not None:
            check_count("jobs", jobs, 1, 1024)
        if jobs and scheduler:
            raise InputError("--jobs counts this machine's processes, so it does not go with --scheduler")
        self._processes = int(jobs or cpu_count())
        self._cluster = _Cluster(scheduler) if scheduler else None
        self._progress, self._share = progress or (lambda _: None), 0.0
        self._stage, self._done = (0.0, 0.0, 1.0), 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if self._cluster:
            self._cluster.close()
        if error is None:
            self._progress(1.0)

    def expect(self, count: float, start: float | None = None, end: float = 1.0) -> None:
        """Let about `count` more jobs take the progress from `start`, or from where it is, to `end`."""
        self._share = self._share if start is None else start
        self._stage, self._done = (self._share, end, max(count, 1)), 0
        self._progress(self._share)

    def run(self, jobs: Iterable[Job[Answer]]) -> list[Answer]:
        """Do the jobs, and return their answers in the same order."""
        answers = dict(self.as_finished(enumerate(jobs)))
        return [answers[number] for number in range(len(answers))]

    def first(
        self, keys: Sequence[Key], job: Callable[[Key], Job[Answer]], known: dict[Key, Answer]
    ) -> Answer:
        """Return the answer for the first key, for a search in which each answer decides the next question.

        The other keys are its likely next questions. Workers that would be idle add their answers to those `known`.
        """
        if keys[0] not in known:
            workers = self._cluster.threads if self._cluster else self._processes
            asked = [key for key in dict.fromkeys(keys) if key not in known][:workers]
            known.update(zip(asked, self.run(map(job, asked)), strict=True))
        return known[keys[0]]

    def as_finished(self, jobs: Iterable[tuple[int, Job[Answer]]]) -> Iterator[tuple[int, Answer]]:
        """Yield each job's number and answer as soon as it is done. Jobs are taken only as workers fall free."""
        packed = ((number, pack(job)) for number, job in jobs)
        if self._cluster:
            answers = self._cluster.run(packed)
        elif self._processes > 1:
            answers = _in_processes(packed, self._processes)
        else:
            answers = ((number, job()) for number, job in jobs)
        for answer in answers:
            yield answer
            self._advance()

    def _advance(self) -> None:
        """Count one job. Progress slows near the end of a stage, since a search may take more than were expected."""
        start, end, expected = self._stage
        self._done += 1
        share = self._done / expected
        self._share = start + (end - start) * (share if share <= 0.9 else 1 - 0.01 / (share - 0.8))
        self._progress(self._share)


@cache
def source_hash(folder: Path = Path(__file__).parents[1]) -> str:
    """Return a digest of Bathypod's source, so that the results of two versions are not mixed unawares."""
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(folder.rglob("*.py"))))).hexdigest()


def pack(job: Job[Any]) -> bytes:
    """Pickle a job so that a robot's arrays stay read-only. Numba would compile every kernel again for others."""
    return pickle.dumps(job, protocol=5)


def _do_packed(number: int, packed: bytes, version: str | None = None) -> tuple[int, Any]:
    if version and version != source_hash():
        raise ComputationError("a worker has another version of Bathypod; install the same one on all")
    return number, pickle.loads(packed)()


def _in_processes(jobs: _Packed, count: int) -> Iterator[tuple[int, Any]]:
    # There are no batches, since a kill would lose the finished jobs in one.
    parallel = Parallel(
        count, return_as="generator_unordered", batch_size=1, initializer=_serve, initargs=(os.getpid(),)
    )
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*unnecessary computation time")  # On Ctrl-C.
            yield from parallel(delayed(_do_packed)(*job) for job in jobs)
    except BrokenProcessPool:
        raise ComputationError("a worker was killed, perhaps for lack of memory") from None


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


class _Cluster:
    """A connection to a scheduler. Workers may join and leave at any time, and a lost one's jobs go to the others."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--scheduler needs Dask: pip install 'bathypod[distributed]'") from None
        try:
            self._client = Client(address, timeout=_CONNECT_TIMEOUT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
        self.close = self._client.close
        if not self._client.nthreads():
            log.info("waiting for a worker to join")

    @property
    def threads(self) -> int:
        """The number of jobs that can run at once, which is taken as 1 while there is no worker."""
        return max(sum(self._client.nthreads().values()), 1)

    def run(self, jobs: _Packed) -> Iterator[tuple[int, Any]]:
        """Yield each job's number and answer as they come."""
        from distributed import KilledWorker, as_completed

        waiting, running = iter(jobs), as_completed(loop=self._client.loop, with_results=True)
        try:
            while True:
                for each in islice(waiting, max(_JOBS_PER_THREAD * self.threads - running.count(), 0)):
                    running.add(self._client.submit(_do_packed, *each, source_hash(), pure=False))
                if running.is_empty():
                    return
                for _, answer in running.next_batch():
                    if isinstance(answer, CancelledError):
                        raise answer
                    yield answer
        except KilledWorker:
            raise ComputationError("one job was on several workers when they died") from None
        except (CancelledError, OSError, RuntimeError) as error:
            raise ComputationError(f"the cluster stopped working: {error}") from None
