"""Does jobs on Dask distributed, whose workers need only the same Bathypod."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from itertools import islice
from typing import Any

from bathypod.base.errors import ComputationError, InputError
from bathypod.base.results import log
from bathypod.trials.source import source_hash

_CODE = "bathypod.studies.experiment"
"""The module that imports all that a job on a cluster runs."""
_CONNECT_TIMEOUT = 10
_JOBS_PER_THREAD = 3


class Cluster:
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

    def run(self, function: Callable[..., Any], arguments: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        """Call the function with each tuple of arguments, and yield the answers as they come."""
        from distributed import KilledWorker, as_completed

        waiting, code = iter(arguments), source_hash(_CODE)
        running = as_completed(loop=self._client.loop, with_results=True)
        try:
            while True:
                for each in islice(waiting, max(_JOBS_PER_THREAD * self.threads - running.count(), 0)):
                    running.add(self._client.submit(_call, code, function, *each, pure=False))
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


def _call(code: str, function: Callable[..., Any], *arguments: Any) -> Any:
    if source_hash(_CODE) != code:
        raise ComputationError("a worker has another version of Bathypod; install the same one on all")
    return function(*arguments)
