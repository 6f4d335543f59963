"""Does jobs on Dask distributed, whose workers need only the same Bathypod."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from itertools import islice
from typing import Any

from bathypod.base.errors import ComputationError, InputError
from bathypod.studies.source import source_hash
from bathypod.studies.workers import Answer, Jobs, do_job, pack

_CODE = "bathypod.studies.tuning.tuner"
"""It imports all that any job runs."""
_CONNECT_TIMEOUT = 10
_JOBS_PER_THREAD = 3


class ClusterWorkers:
    """Workers may join and leave at any time. The scheduler gives a lost one's jobs to the others."""

    def __init__(self, address: str, on_idle: Callable[[], None] = lambda: None) -> None:
        """`on_idle` is called if the scheduler has no workers yet."""
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--scheduler needs Dask: pip install 'bathypod[distributed]'") from None
        try:
            self._client = Client(address, timeout=_CONNECT_TIMEOUT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
        if not self._client.nthreads():
            on_idle()

    def close(self) -> None:
        self._client.close()

    def run(self, jobs: Jobs[Answer]) -> Iterator[tuple[int, Answer]]:
        from distributed import KilledWorker, as_completed

        client, waiting, code = self._client, iter(jobs), source_hash(_CODE)
        running = as_completed(loop=client.loop, with_results=True)
        try:
            while True:
                room = _JOBS_PER_THREAD * max(sum(client.nthreads().values()), 1) - running.count()
                for number, job in islice(waiting, max(room, 0)):
                    running.add(client.submit(_do_with, code, number, pack(job), pure=False))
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


def _do_with(code: str, number: int, packed: bytes) -> tuple[int, Any]:
    if source_hash(_CODE) != code:
        raise ComputationError("a worker has another version of Bathypod; install the same one on all")
    return do_job(number, packed)
