"""`bathypod report`."""

import math
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bathypod.base.errors import InputError
from bathypod.base.files import write_text
from bathypod.base.outputs import claim_file
from bathypod.cli.options import AsJson, Force, quantity_option
from bathypod.cli.output import print_facts, print_json, progress_bar, stderr

if TYPE_CHECKING:
    from bathypod.recording.report.comparison import Difference
    from bathypod.recording.report.digest import Digest
    from bathypod.recording.report.run import RecordedRun
    from bathypod.recording.report.table import SampleTable


def _topic(help: str) -> Any:
    return typer.Option(metavar="TOPIC", help=help)


def report(
    bag: Annotated[Path, typer.Argument(help="A bag's folder, or an .mcap or .db3 file.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="PAGE", help="The page to write.")] = Path(
        "report.html"
    ),
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write every sample of BAG.")] = None,
    compare: Annotated[Path | None, typer.Option(metavar="OTHER", help="A bag to overlay.")] = None,
    shift: Annotated[
        float | None,
        quantity_option(unit="s", help="Added to OTHER's times. By default, both stand up at once."),
    ] = None,
    start: Annotated[float, quantity_option(unit="s", help="Leave out what comes before.")] = 0.0,
    end: Annotated[float | None, quantity_option(unit="s", help="Leave out what comes after.")] = None,
    joints: Annotated[str | None, _topic("The JointState topic of the measurements.")] = None,
    targets: Annotated[str | None, _topic("The JointState topic of their targets.")] = None,
    namespace: Annotated[str | None, typer.Option(metavar="NAME", help="Which robot, of several.")] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Sum up a recorded run in one HTML page. It needs no ROS."""
    from bathypod.recording.report.comparison import differences
    from bathypod.recording.report.digest import Digest
    from bathypod.recording.report.page import render_page
    from bathypod.recording.report.table import SampleTable

    window = start, math.inf if end is None else end
    if not 0 <= window[0] < window[1]:
        raise InputError("--start must be zero or more, and --end must come after it")
    if shift is not None and compare is None:
        raise InputError("--shift moves the bag of --compare, so it needs one")
    runs = _open([bag, *([compare] if compare else [])], namespace, joints, targets)
    _claim([output, *([csv] if csv else [])], force)
    with ExitStack() as stack:
        table = SampleTable(stack.enter_context(TemporaryFile("w+", dir=csv.parent))) if csv else None
        digests = [_read(Digest(runs[0], *window, keeps=bool(compare)), table)]
        if compare:
            digests.append(
                _read(Digest(runs[1], *window, _alignment(*runs) if shift is None else shift, keeps=True))
            )
        found = differences(*digests) if compare else []
        write_text(output, render_page(digests, found))
        if table and csv:
            table.save(csv, runs[0].unit)
    _print(digests, found, as_json)
    stderr.print(f"saved {output}" + (f" and {csv}" if csv else ""))


def _claim(outputs: list[Path], force: bool) -> None:
    from bathypod.recording.storage import SUFFIXES

    for path in outputs:
        if path.name.endswith((*SUFFIXES, "metadata.yaml")):
            raise InputError(f"{path} is named like a part of a bag; choose another name")
        claim_file(path, force)


def _open(
    paths: list[Path], namespace: str | None, joints: str | None, targets: str | None
) -> list["RecordedRun"]:
    """An option applies to each bag that has what it names, since a tank's topics need not be a simulation's."""
    from bathypod.recording.bag import Bag
    from bathypod.recording.report.run import RecordedRun

    with stderr.status("opening"):
        bags = [Bag(path) for path in paths]

    def shared_out(option: str | None, ending: str) -> list[str | None]:
        wanted = f"/{(option or '').strip('/')}{ending}"
        fits = [
            any(name.startswith(wanted) if ending else name == wanted for name in bag.topics) for bag in bags
        ]
        return [option if fit or not any(fits) else None for fit in fits]

    runs = list(
        map(RecordedRun, bags, shared_out(namespace, "/"), shared_out(joints, ""), shared_out(targets, ""))
    )
    for run, other in zip(runs, runs[::-1], strict=True):
        run.joints.names = run.joints.names or other.joints.names
    return runs


def _alignment(run: "RecordedRun", other: "RecordedRun") -> float:
    ours, theirs = run.activation(), other.activation()
    return 0.0 if ours is None or theirs is None else ours - theirs


def _read(digest: "Digest", table: "SampleTable | None" = None) -> "Digest":
    seconds = max((digest.run.bag.end - digest.run.bag.start) / 1e9, 1e-9)
    with progress_bar("reading", seconds) as show:
        digest.read(table, show)
        show(seconds)
    return digest


def _print(digests: list["Digest"], differences: list["Difference"], as_json: bool) -> None:
    from bathypod.recording.report.figures import figures
    from bathypod.recording.report.problems import problems

    answers: list[dict[str, Any]] = []
    for digest in digests:
        path, found, wrong = digest.run.bag.path, figures(digest), problems(digest)
        answers.append({"problems": wrong, **{figure.key: figure.value for figure in found}})
        if not as_json:
            facts = [("bag", str(path)), *((f.label, f"{f.value:z.4g} {f.unit}") for f in found)]
            print_facts([*(("problem", problem) for problem in wrong), *facts])
    if answers[1:]:
        residuals = {each.label: each.rms for each in differences}
        strides = {each.label: each.stride_rms for each in differences if each.strides}
        answers[0]["compared"] = answers[1] | {
            "shift": digests[1].shift,
            "residuals": residuals,
            "stride_residuals": strides,
        }
    if as_json:
        print_json(answers[0])
        return
    facts = []
    for quantity in dict.fromkeys(each.quantity for each in differences):
        own = [each for each in differences if each.quantity is quantity]
        sizes = ([each.rms for each in own], [each.stride_rms or 0.0 for each in own])
        whole, stride = (math.hypot(*each) / math.sqrt(len(own)) for each in sizes)
        text = f"{whole:.3g} {digests[0].run.unit(quantity, *(each.name for each in own))} RMS"
        facts.append(
            (
                f"A - B, {quantity.label}",
                text + f"; {stride:.3g} in the average stride" * bool(own[0].strides),
            )
        )
    if facts:
        print_facts(facts)
