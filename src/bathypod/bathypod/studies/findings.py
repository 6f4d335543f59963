"""A finished study's results, as arrays over its grid."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bathypod.studies.gait_quality import STEADY
from bathypod.studies.runs import Outcome
from bathypod.studies.study import Study
from bathypod.views.study_maps import FAILED, FELL, IRREGULAR, SOUND, Landscape


@dataclass(frozen=True)
class StudyResults:
    landscapes: list[Landscape]
    """One for each plotted result."""
    fell: int
    failed: int
    irregular: int
    first_error: str
    with_problems: int
    first_problem: str
    """With the number of its run."""


def gather_findings(study: Study, outcomes: Iterable[tuple[int, Outcome]]) -> StudyResults:
    values = {name: np.full(study.grid.shape, np.nan) for name in study.plotted}
    marks, first_error = np.full(study.grid.shape, SOUND, np.int8), ""
    with_problems, first_problem = 0, ""
    for run, outcome in outcomes:
        if outcome.problems:
            with_problems += 1
            first_problem = first_problem or f"run {run}: {outcome.problems[0]}"
        if outcome.status != "ok":
            marks.flat[run] = FELL if outcome.status == "fell" else FAILED
            first_error = first_error or outcome.error
            continue
        if outcome.measures.get("irregularity", 0.0) > STEADY and "wave_range" not in outcome.measures:
            marks.flat[run] = IRREGULAR
        for name, array in values.items():
            value = outcome.measures.get(name)
            array.flat[run] = value if isinstance(value, int | float) else np.nan
    landscapes = [
        Landscape(study.title, study.grid.axes, name, values[name], marks, study.units) for name in values
    ]
    fell, failed, irregular = (int((marks == mark).sum()) for mark in (FELL, FAILED, IRREGULAR))
    return StudyResults(landscapes, fell, failed, irregular, first_error, with_problems, first_problem)
