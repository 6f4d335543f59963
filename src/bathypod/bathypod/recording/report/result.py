"""Sums up a recorded run, and compares it with another."""

import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile

from bathypod.base.errors import InputError
from bathypod.base.files import write_text
from bathypod.base.outputs import claim_file
from bathypod.base.results import OPTIONAL, Fact, Progress
from bathypod.recording.bag import Bag
from bathypod.recording.reading import time_window
from bathypod.recording.recorded_run import RecordedRun
from bathypod.recording.report.comparison import Difference, differences
from bathypod.recording.report.digest import Digest
from bathypod.recording.report.measures import RunMeasures, measures_of
from bathypod.recording.report.table import SampleTable
from bathypod.recording.storage import SUFFIXES


@dataclass(frozen=True, kw_only=True)
class Comparison(RunMeasures):
    """The measures of the other run, and how the first differs from it."""

    shift: float
    """The seconds that were added to its times."""
    residuals: dict[str, float]
    """The RMS of the difference in each signal."""
    stride_residuals: dict[str, float]
    """The RMS of the difference in each signal's average stride."""
    differences: Sequence[Difference] = field(repr=False, compare=False)

    def facts(self) -> Iterator[Fact]:
        yield from (("problem of B", problem) for problem in self.problems)
        yield from super().facts()
        for quantity in dict.fromkeys(each.heading.quantity for each in self.differences):
            own = [each for each in self.differences if each.heading.quantity == quantity]
            sizes = [each.rms for each in own], [each.stride_rms or 0.0 for each in own]
            whole, stride = (math.hypot(*each) / math.sqrt(len(own)) for each in sizes)
            units = dict.fromkeys(unit for each in own for unit in each.heading.unit.split(" or "))
            in_stride = f"; {stride:.3g} in the average stride" if own[0].strides else ""
            yield f"A - B, {quantity}", f"{whole:.3g} {' or '.join(units)} RMS{in_stride}"


@dataclass(frozen=True, kw_only=True)
class Report(RunMeasures):
    """A recorded run's measures and problems, which `save` writes as a page with its charts and events."""

    compared: Comparison | None = field(default=None, metadata=OPTIONAL)

    def facts(self) -> Iterator[Fact]:
        yield from super().facts()
        yield from self.compared.facts() if self.compared else ()

    def save(self, path: str | Path) -> None:
        """Write the page, as one HTML file with no script and nothing to fetch."""
        from bathypod.recording.report.page import render_page  # Matplotlib is slow to import.

        other = self.compared
        page = render_page([self, other], other.differences) if other else render_page([self], ())
        write_text(outside_bags(Path(path)), page)


def report(
    bag: str | Path,
    compare: str | Path | None = None,
    *,
    shift: float | None = None,
    start: float = 0.0,
    end: float | None = None,
    joints: str | None = None,
    targets: str | None = None,
    namespace: str | None = None,
    csv: str | Path | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Sum up a bag, as `bathypod report` does, from `start` to `end` in seconds. It needs no ROS.

    `compare` is a second bag, whose times gain `shift`; by default both robots stand up at once. `csv` names a file
    for every sample of the first, which only `force` lets it replace. The rest is as for `read_bag`.
    """
    window, show = time_window(start, end), progress or (lambda _: None)
    if shift is not None and not (compare and math.isfinite(shift)):
        raise InputError("--shift moves the bag of --compare, so it needs one, and a finite time")
    runs = _open(
        [Bag(Path(path)) for path in ([bag, compare] if compare else [bag])], namespace, joints, targets
    )
    table_path = None if csv is None else claim_file(outside_bags(Path(csv)), force)
    digest, compared = Digest(runs[0], window, keeps=bool(compare)), None
    with TemporaryFile("w+", dir=table_path.parent) if table_path else nullcontext() as spool:
        table = SampleTable(spool) if spool else None
        digest.read(table, lambda share: show(share / len(runs)))
        if compare:
            other = Digest(runs[1], window, _alignment(*runs) if shift is None else shift, keeps=True)
            other.read(progress=lambda share: show((1 + share) / 2))
            compared = _comparison(digest, other)
        if table and table_path:
            table.save(table_path)
    return Report(**measures_of(digest), compared=compared)


def outside_bags(path: Path) -> Path:
    """Refuse to write a file that a bag may own."""
    if path.name.endswith((*SUFFIXES, "metadata.yaml")):
        raise InputError(f"{path} is named like a part of a bag; choose another name")
    return path


def _open(
    bags: list[Bag], namespace: str | None, joints: str | None, targets: str | None
) -> list[RecordedRun]:
    """Apply each option to the bags that have what it names, since a tank's topics need not be a simulation's."""

    def shared_out(option: str | None, ending: str = "") -> list[str | None]:
        wanted = f"/{(option or '').strip('/')}{ending}"
        fits = [
            any(name.startswith(wanted) if ending else name == wanted for name in bag.topics) for bag in bags
        ]
        return [option if fit or not any(fits) else None for fit in fits]

    runs = list(map(RecordedRun, bags, shared_out(namespace, "/"), shared_out(joints), shared_out(targets)))
    for run, other in zip(runs, runs[::-1], strict=True):
        run.joints.names = run.joints.names or other.joints.names
    return runs


def _alignment(run: RecordedRun, other: RecordedRun) -> float:
    ours, theirs = run.activation(), other.activation()
    return 0.0 if ours is None or theirs is None else ours - theirs


def _comparison(digest: Digest, other: Digest) -> Comparison:
    found = differences(digest, other)
    return Comparison(
        **measures_of(other),
        shift=other.shift,
        residuals={str(each.heading): each.rms for each in found},
        stride_residuals={str(each.heading): size for each in found if (size := each.stride_rms) is not None},
        differences=found,
    )
