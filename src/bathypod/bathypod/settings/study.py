"""A study file: one experiment, repeated over a grid of settings."""

from typing import Any, Literal

from pydantic import Field, field_validator

from bathypod.base.quantities import AngularSpeed, Duration, Speed
from bathypod.settings.bundled import DEFAULT_ROBOT, DEFAULT_SPEED
from bathypod.settings.section import Conflicts, KeyedError, Section

MAX_RUNS = 1_000_000
MAX_VALUES = 1000
MAX_AXES = 8

ExperimentName = Literal["walk", "settle"]


class CommandSettings(Section):
    """What a walking robot is told to do."""

    speed: Speed = DEFAULT_SPEED
    """The speed forward."""
    turn: AngularSpeed = 0.0
    """The rate of turn to the left."""
    sideways: Speed = 0.0
    """The speed to the left."""


class Span(Section):
    """Values from one end to the other, both included. The ends take the unit of the setting."""

    start: str
    stop: str
    count: int = Field(ge=2, le=MAX_VALUES)
    log: bool = False
    """Whether the values have a constant ratio."""


class StudySettings(Section):
    format: int = Field(1, ge=1, le=2)
    """The version of this file format. Write 2; a study in format 1 is upgraded as it is read."""
    title: str | None = None
    """The title of the plots; by default the file's name."""
    robot: str = DEFAULT_ROBOT
    """A robot file, relative to this one, or a bundled name. For `settle`, a URDF will do."""
    experiment: ExperimentName = "walk"
    """`settle` lets go of the robot just touching the seabed, with its joints held."""
    duration: Duration = Field(30.0, ge=0.1, le=86_400)
    """The length of each run, in simulated time."""
    command: CommandSettings = CommandSettings()
    """What a walking robot is told."""
    set: dict[str, Any] = Field(default_factory=dict)
    """Changes to the robot file for every run, by any key that `--set` takes. `--set` itself comes after
    these."""
    grid: dict[str, Any] = Field(min_length=1, max_length=MAX_AXES)
    """For each key, a list of values, or `{start, stop, count}` with `log: true` for even ratios. Every
    combination is run. Those under `command`, such as `command.speed`, are keys too."""
    plot: tuple[str, ...] = ()
    """The columns to draw. By default `speed`, or `sinkage` and `settling_time`."""
    panels: tuple[str, ...] = ()
    """Keys of the grid. Each combination of their values gets a plot of its own, over the one or two other keys."""

    @field_validator("set", "grid", mode="before")
    @classmethod
    def _by_dotted_key(cls, entries: Any) -> Any:
        """Keys may also be nested, as they are in a robot file."""
        return _flattened(entries or {}) if isinstance(entries, dict | None) else entries

    def conflicts(self) -> Conflicts:
        for key, values in self.grid.items():
            if not isinstance(values, dict) and not (isinstance(values, list) and values):
                yield (f"grid.{key}", "should be a list such as [1, 2], or {start: 1, stop: 2, count: 5}")
            if key in CommandSettings.model_fields:
                yield f"grid.{key}", f"is no setting of the robot; did you mean command.{key}?"
            if len(values) > MAX_VALUES:
                yield f"grid.{key}", f"the limit is {MAX_VALUES} values"
        others = self.grid.keys() - set(self.panels)
        if self.panels and not (len(others) in (1, 2) and len(others) + len(self.panels) == len(self.grid)):
            yield "panels", "should be keys of the grid, which leave one or two others"

    @property
    def first_point(self) -> dict[str, Any]:
        """The first value of each of the grid's keys, as it was written."""
        return {
            key: each.get("start") if isinstance(each, dict) else each[0] for key, each in self.grid.items()
        }


def _flattened(entries: dict[str, Any], depth: int = 0) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in entries.items():
        is_section = isinstance(value, dict) and value and not value.keys() & Span.model_fields.keys()
        below = _flattened(value, depth + 1) if is_section and depth < 6 else {"": value}
        for rest, leaf in below.items():
            dotted = f"{key}.{rest}" if rest else str(key)
            if dotted in flat:
                raise KeyedError(dotted, "is repeated; keep one")
            flat[dotted] = leaf
        if len(flat) > MAX_VALUES:
            raise ValueError(f"the limit is {MAX_VALUES} keys")
    return flat
