"""The options that say where many runs are done."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from bathypod.base.errors import InputError
from bathypod.cli.output import stderr

if TYPE_CHECKING:
    from bathypod.studies.workers import Workers

Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, max=1024, help="How many processes to use. By default, one a core."),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
]


@contextmanager
def chosen_workers(jobs: int | None, scheduler: str | None) -> Iterator["Workers"]:
    from bathypod.studies.cluster import ClusterWorkers
    from bathypod.studies.workers import LocalWorkers

    if scheduler is None:
        yield LocalWorkers(jobs)
        return
    if jobs is not None:
        raise InputError("--jobs counts this machine's processes, so it does not go with --scheduler")
    with closing(ClusterWorkers(scheduler, lambda: stderr.print("waiting for a worker to join"))) as cluster:
        yield cluster
