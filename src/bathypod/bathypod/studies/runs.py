"""One run of an experiment: all that a worker needs for it, and what comes back."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

from bathypod.base.errors import BathypodError
from bathypod.devices.signals import Velocity
from bathypod.experiments.walk import WalkResult, walk
from bathypod.robot.description import Robot
from bathypod.settings.study import ExperimentName
from bathypod.studies.gait_quality import GaitQuality, QualityMeter
from bathypod.studies.settling import SettlingResult, settle

Status = Literal["ok", "fell", "failed"]

_RESULTS: dict[ExperimentName, tuple[type, ...]] = {
    "walk": (WalkResult, GaitQuality),
    "settle": (SettlingResult,),
}
_LEFT_OUT = ("fell", "fault", "left_map", "problems", "series", "realtime_factor", "arrived_at", "goal_error")
"""An outcome tells the first four itself. The pace depends on the machine, and a study has no goals."""


@dataclass(frozen=True)
class Outcome:
    status: Status
    measures: dict[str, Any] = field(default_factory=dict)
    """By the names that `measure_names` gives. One that the run does not have is absent."""
    error: str = ""
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Experiment:
    """Calling it does the run, and touches no file."""

    robot: Robot
    duration: float
    command: Velocity = field(default_factory=Velocity)
    experiment: ExperimentName = "walk"

    def __call__(self) -> Outcome:
        try:
            results = self._walk() if self.experiment == "walk" else asdict(settle(self.robot, self.duration))
        except BathypodError as error:
            return failure(error)
        problems = results.get("problems", ["It fell."] * results["fell"])
        if (results.get("fault") or results.get("left_map")) and not results["fell"]:
            return Outcome("failed", error=problems[0], problems=problems)
        measures = {name: results.get(name) for name in measure_names(self.experiment)}
        return Outcome(
            "fell" if results["fell"] else "ok",
            {name: value for name, value in measures.items() if value is not None},
            problems=problems,
        )

    def _walk(self) -> dict[str, Any]:
        meter = QualityMeter(self.robot, self.duration)
        command = self.command
        result = walk(
            self.robot,
            command.forward,
            command.turn,
            self.duration,
            sideways=command.sideways,
            readers=[meter],
        )
        return asdict(result) | (
            {} if result.fell or result.fault or result.left_map else asdict(meter.read())
        )


def failure(error: BathypodError) -> Outcome:
    text = " ".join(str(error).split())
    return Outcome("failed", error=text, problems=[text])


def measure_names(experiment: ExperimentName) -> list[str]:
    return [f.name for result in _RESULTS[experiment] for f in fields(result) if f.name not in _LEFT_OUT]
