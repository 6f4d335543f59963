"""`bathypod sweep`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bathypod.base.errors import ComputationError
from bathypod.base.outputs import Ledger, claim_folder, set_aside
from bathypod.cli.options import (
    AsJson,
    ControllerName,
    Force,
    Overrides,
    PlotFormat,
    with_options,
)
from bathypod.cli.output import print_facts, print_json, progress_bar, stderr
from bathypod.cli.workers import Jobs, Scheduler, chosen_workers

if TYPE_CHECKING:
    from bathypod.studies.findings import StudyResults
    from bathypod.studies.study import Study


def sweep(
    name: Annotated[str, typer.Argument(metavar="STUDY", help="A study file or a bundled name.")],
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", metavar="DIR", help="The folder for the results. By default, runs/STUDY."
        ),
    ] = None,
    robot: Annotated[
        str | None, typer.Option(metavar="FILE", help="In place of the study's own robot.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    controller: ControllerName = None,
    plot_format: PlotFormat = "png",
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Run an experiment over a grid of settings. Run it again to resume."""
    from bathypod.studies.findings import gather_findings
    from bathypod.studies.journal import JOURNAL_NAME, Journal
    from bathypod.studies.study import Study
    from bathypod.studies.sweep import TABLE_NAME
    from bathypod.studies.sweep import sweep as run_study

    study = Study(name, with_options(overrides, {"controller.plugin": controller}), robot)
    folder, total = (
        out or Path("runs") / "-".join(Path(each).stem for each in (study.path, robot) if each),
        len(study.grid),
    )
    _warn_of_drive(study)
    with chosen_workers(jobs, scheduler) as workers:
        resumes = (folder / JOURNAL_NAME).exists() and not force
        ledger, table = Ledger(claim_folder(folder, force or resumes), "sweep"), folder / TABLE_NAME
        with closing(Journal(folder, study.identity(), restart=force)) as journal:
            if not resumes:
                for file in ledger.results():
                    file.unlink()
                set_aside(table)
            is_fresh, had_table = not journal.published, table.exists()
            try:
                with progress_bar(f"{total} runs", total) as show:
                    ran = run_study(study, journal, table, workers, show)
                    show(total)
            except (KeyboardInterrupt, ComputationError):
                stderr.print(
                    f"The finished runs are in {folder}. Run this again, without --force, to resume."
                )
                raise
            finally:
                ledger.record([table] if is_fresh or not had_table else [])
            findings = gather_findings(study, journal)
    _draw(findings, study.settings.panels, ledger, is_fresh, plot_format)
    answer = _answer(study, findings) | {"resumed": total - ran, "table": str(table)}
    if as_json:
        print_json(answer)
    else:
        print_facts([*_summary(answer, findings), ("saved in", str(folder))])
    if findings.failed == total:
        raise ComputationError(f"every run failed; the first: {findings.first_error}")


def _warn_of_drive(study: "Study") -> None:
    axes = study.grid.axes
    if "gait.u0" in axes and "gait.drive" not in axes and study.variants.base.gait.drive is None:
        stderr.print("note: a command uses only as much of gait.u0 as it needs; set gait.drive: 1 to use all")


def _draw(
    findings: "StudyResults", panels: tuple[str, ...], ledger: Ledger, is_fresh: bool, suffix: str
) -> None:
    from bathypod.views.study_maps import save_landscape

    _, highest = findings.landscapes[0].extremes() or (0, 0)
    for landscape in findings.landscapes:
        path = ledger.path.with_name(f"{landscape.name}.{suffix}")
        if is_fresh or not path.exists():
            set_aside(path)
            save_landscape(landscape, highest, path, panels)
            ledger.record([path])


def _answer(study: "Study", findings: "StudyResults") -> dict[str, Any]:
    ranges = {
        landscape.name: {
            end: {"value": landscape.values.item(run), "at": study.grid.point(run)}
            for end, run in zip(("lowest", "highest"), extremes, strict=True)
        }
        for landscape in findings.landscapes
        if (extremes := landscape.extremes())
    }
    counts = {"fell": findings.fell, "failed": findings.failed, "irregular": findings.irregular}
    return {"runs": len(study.grid), **counts, "with_problems": findings.with_problems, "ranges": ranges}


def _summary(answer: dict[str, Any], findings: "StudyResults") -> list[tuple[str, str]]:
    from bathypod.views.study_maps import value_text

    counts = [f"{answer[kind]} {kind}" for kind in ("resumed", "fell", "failed", "irregular") if answer[kind]]
    facts = []
    if findings.with_problems:
        where = f"in {findings.with_problems} of the runs, as the table's last column says"
        facts.append(("problems", f"{where}; {findings.first_problem}"))
    facts.append(("runs", f"{answer['runs']}" + (f" ({', '.join(counts)})" if counts else "")))
    for landscape in findings.landscapes:
        for end, run in answer["ranges"].get(landscape.name, {}).items():
            at = ", ".join(f"{key} = {value_text(value)}" for key, value in run["at"].items())
            amount = f"{run['value']:.3g} {landscape.unit}".strip()
            facts.append((f"{end} {landscape.name}", f"{amount} at {at}"))
    return facts + ([("first failure", findings.first_error)] if findings.failed else [])
