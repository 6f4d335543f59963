"""A study, read and checked: its grid, and the run at each point."""

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from bathypod.base.errors import BathypodError, InputError, suggest
from bathypod.control.pilot import Pilot
from bathypod.devices.signals import Velocity
from bathypod.experiments.walk import check_walk, walk
from bathypod.settings.bundled import find_file
from bathypod.settings.migration import upgraded_study
from bathypod.settings.model import Settings, load_settings, read_document
from bathypod.settings.section import validate
from bathypod.settings.study import CommandSettings, StudySettings
from bathypod.settings.survey.site import NO_MAP
from bathypod.settings.yaml_text import read_yaml
from bathypod.studies.grid import build_grid
from bathypod.studies.journal import CODE
from bathypod.studies.runs import Experiment, Outcome, failure, measure_names
from bathypod.studies.source import source_hash
from bathypod.studies.variants import Changes, Variants, as_overrides, unit_at, value_at

_MAIN_MEASURES = {"walk": ("speed",), "settle": ("sinkage", "settling_time")}
_COMMAND = "command."
_SAMPLE_WALK = 10.0


class Study:
    def __init__(self, name: str | Path, overrides: Iterable[str] = (), robot: str | None = None) -> None:
        """`name` is a file or a bundled study. `overrides` change its robot, or this one, after its `set`."""
        self.path = find_file(name, ("studies",))
        self.settings = settings = validate(StudySettings, read_yaml(self.path), str(self.path))
        self.title = settings.title or self.path.stem
        self.title += f": {Path(robot).stem}" if robot else ""
        self.measures = measure_names(settings.experiment)
        self.plotted = settings.plot or _MAIN_MEASURES[settings.experiment]
        try:
            beside = self.path.parent / Path(settings.robot).expanduser()
            file = find_file(robot or (beside if beside.is_file() or beside.suffix else settings.robot))
            self.settings = settings = upgraded_study(settings, read_document(file))
            overrides = [*as_overrides(settings.set), *overrides]
            self._check_names(overrides)
            suspect = [each for each in as_overrides(settings.set) if "plugin" in each]
            if suspect and load_settings(file, suspect).controller.plugin:
                raise InputError("set: a file may not name code to run; give it with --controller")
            self.variants = Variants(self._base(file, overrides))
            self.units: dict[str, str] = {}
            """Of the grid's keys."""
            self.grid = build_grid(settings.grid, self._read)
            self._bodies, self._controller = self._describe_bodies(), self._describe_controller()
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None

    def job(self, run: int) -> Callable[[], Outcome]:
        try:
            changes, command = self._split(self.grid.point(run))
            robot = self.variants.robot(changes)
        except InputError as error:
            return partial(failure, error)
        velocity = Velocity(command.speed, command.turn, command.sideways)
        return Experiment(robot, self.settings.duration, velocity, self.settings.experiment)

    def identity(self) -> dict[str, str]:
        """A digest of each thing on which the results depend. Comments, titles and paths are not."""
        parts = {
            "the grid": repr(self.grid.axes),
            "the experiment": self.settings.model_dump_json(include={"experiment", "duration", "command"}),
            "the robot's settings": self.variants.base.model_dump_json(exclude={"urdf"}),
            "the robot's URDF": self._bodies,
            "the controller": self._controller,
            "the height map": (self.variants.base.site or NO_MAP).digest,
            CODE: source_hash(__name__),
        }
        return {name: hashlib.sha256(text.encode()).hexdigest() for name, text in parts.items()}

    def _check_names(self, overrides: list[str]) -> None:
        for name in self.plotted:
            if name not in self.measures:
                raise InputError(f"plot: there is no result '{name}'; {suggest(name, self.measures)}")
        for key in (override.partition("=")[0].strip() for override in overrides):
            if key in self.settings.grid:
                raise InputError(f"{key} is both set and in the grid; keep one")

    def _base(self, file: Path, overrides: list[str]) -> Settings:
        """A section that is set may leave a required key, such as a tether's length, to the grid."""
        try:
            return load_settings(file, overrides)
        except InputError:
            firsts = {
                key: value
                for key, value in self.settings.first_point.items()
                if not key.startswith((_COMMAND, "controller"))
            }
            return load_settings(file, [*overrides, *as_overrides(firsts)])

    def _split(self, point: Changes) -> tuple[Changes, CommandSettings]:
        """The changes to the robot file, and the command."""
        asked = {key.removeprefix(_COMMAND): point[key] for key in point if key.startswith(_COMMAND)}
        command = validate(CommandSettings, dict(self.settings.command) | asked, "command")
        return {key: value for key, value in point.items() if not key.startswith(_COMMAND)}, command

    def _read(self, point: Changes, key: str) -> Any:
        changes, command = self._split(point)
        settings = self.variants.settings(changes)
        place = (command, key.removeprefix(_COMMAND)) if key.startswith(_COMMAND) else (settings, key)
        self.units[key] = unit_at(*place)
        return value_at(*place)

    def _describe_bodies(self) -> str:
        """Each URDF in use, with what its meshes gave. A robot that could do no run is refused here."""
        texts = []
        for changes in [{"urdf": urdf} for urdf in self.grid.axes.get("urdf", ())] or [{}]:
            robot = self.variants.robot(changes)
            if self.settings.experiment == "walk":
                check_walk(robot, self.settings.duration)
            texts += [
                robot.skeleton.urdf,
                *(repr(robot.hulls[key].tolist()) for key in robot.hulls.dtype.names or ()),
            ]
        return "".join(texts)

    def _describe_controller(self) -> str:
        """A user's: its source, and a short walk, which shows a change in whatever it imports or loads."""
        if not self.variants.base.controller.plugin or self.settings.experiment != "walk":
            return ""
        changes, command = self._split(self.grid.point(0))
        robot, duration = self.variants.robot(changes), min(self.settings.duration, _SAMPLE_WALK)
        source = inspect.getsource(sys.modules[type(Pilot(robot).controller).__module__])
        try:
            series = walk(robot, command.speed, command.turn, duration, series=True).series
        except BathypodError as error:
            return source + str(error)
        return source + (series.rows.tobytes().hex() if series else "")
