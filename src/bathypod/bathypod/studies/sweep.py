"""Does the runs of a study that its folder still lacks, and keeps their table."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bathypod.base.files import cell, write_table
from bathypod.studies.journal import Journal
from bathypod.studies.runs import Outcome
from bathypod.studies.study import Study
from bathypod.studies.workers import Workers

TABLE_NAME = "results.csv"


def sweep(
    study: Study,
    journal: Journal,
    table: Path,
    workers: Workers,
    on_run: Callable[[int], None] = lambda _: None,
) -> int:
    """Returns how many runs it did. `on_run` is told how many are done, with those of earlier times.

    The table grows as runs finish, and is put in the order of the grid at the end.
    """
    if journal.published and table.exists():
        return 0
    done = np.zeros(len(study.grid), bool)
    for run, _ in journal:
        done[run] = True
    headings = "run", *study.grid.axes, "status", *study.measures, "error", "problems"
    count = earlier = int(done.sum())
    on_run(count)
    write_table(table, headings, (_row(study, *each) for each in journal))
    jobs = ((run, study.job(run)) for run in range(len(done)) if not done[run])
    with table.open("a", newline="", encoding="utf-8", buffering=1) as file:
        for run, outcome in workers.run(jobs):
            journal.record(run, outcome)
            csv.writer(file).writerow(map(cell, _row(study, run, outcome)))
            count += 1
            on_run(count)
    write_table(table, headings, (_row(study, *each) for each in journal))
    journal.mark_published()
    return count - earlier


def _row(study: Study, run: int, outcome: Outcome) -> list[Any]:
    measures = map(outcome.measures.get, study.measures)
    texts = outcome.error, " ".join(outcome.problems)
    return [run, *study.grid.point(run).values(), outcome.status, *measures, *texts]
