"""The robots that changes to a robot's settings make of it, and the files that hold them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from bathypod.base.errors import InputError
from bathypod.base.files import check_writable
from bathypod.robot.description import Robot, build_robot
from bathypod.settings.model import Settings
from bathypod.settings.overrides import Overrides, apply_overrides, override_texts
from bathypod.settings.parameters import unit_of
from bathypod.settings.rewrite import rewrite

Changes = dict[str, Any]
"""Values by dotted key. A float is in SI units, and `ABSENT` takes its key away."""


def variant(settings: Settings, changes: Mapping[str, Any]) -> Robot:
    """Build the robot that these changes make of the settings."""
    return build_robot(settings.overridden(changes=changes))


@dataclass(frozen=True)
class RobotFile:
    """A robot file that is yet to be saved: that of some settings, with changes. `rewrite` takes the two texts."""

    given: Settings
    changes: Changes
    note: str = ""
    header: str = ""

    @cached_property
    def robot(self) -> Robot:
        """The robot that the file describes."""
        return variant(self.given, self.changes)

    def save(self, path: str | Path) -> None:
        """Save the file, with the comments and the layout of the given one."""
        rewrite(self.given, robot_path(path), self.changes, note=self.note, header=self.header)


@dataclass(frozen=True)
class ChangedRobot:
    """The base of each result that is a robot with new settings."""

    _file: RobotFile = field(repr=False)

    @property
    def robot(self) -> Robot:
        """The robot with the new settings, which any other function takes."""
        return self._file.robot

    def save(self, path: str | Path) -> None:
        """Save the robot's file with the new settings. Its comments and its layout are kept."""
        self._file.save(path)


def robot_path(path: str | Path) -> Path:
    """Make ready to save a robot file. A name that is not YAML's is refused, since it may be the URDF's."""
    if (path := Path(path).expanduser()).suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{path}: end a robot file's name in .yaml")
    check_writable(path)
    return path


def overridden_keys(overrides: Overrides) -> set[str]:
    """Return the dotted key of each value that they set, and of each section that holds one. A search keeps those."""
    return {key for text in override_texts(overrides) for key in dotted_keys(apply_overrides({}, [text]))}


def dotted_keys(node: Any) -> set[str]:
    """Return the dotted key of each section and value in a document."""
    entries = node if isinstance(node, dict) else {}
    return {*entries, *(f"{key}.{rest}" for key, value in entries.items() for rest in dotted_keys(value))}


def value_at(section: Any, key: str) -> Any:
    """Return the setting at a dotted key, in SI units. A list's item goes by its name or its index."""
    for part in key.split("."):
        if isinstance(section, tuple):
            named = [item for item in section if getattr(item, "name", None) == part]
            section = named[0] if named else section[int(part)]
        else:
            section = section[part] if isinstance(section, dict) else getattr(section, part)
    return section


def unit_at(section: Any, key: str) -> str:
    """Return the SI unit of the setting at a dotted key, or of the list or table that holds it."""
    path, _, name = key.rpartition(".")
    parent = value_at(section, path) if path else section
    if isinstance(parent, BaseModel):
        return unit_of(type(parent).model_fields[name])
    return unit_at(section, path)


def written(value: float, unit: str = "", digits: int = 3) -> str:
    """Write a quantity as it stands in a file."""
    number = np.format_float_positional(value + 0.0, digits, fractional=False, trim="-")
    return f"{number} {unit}".strip()
