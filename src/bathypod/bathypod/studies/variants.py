"""One robot file, read once, and the robots that changes to its settings make of it."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from bathypod.base.errors import ComputationError
from bathypod.robot.description import Robot, build_robot, urdf_path
from bathypod.settings.model import Settings
from bathypod.settings.parameters import unit_of

Changes = Mapping[str, Any]
"""Values by dotted key, as `--set` takes them. A float is in SI units."""

UNBUILT_SECTIONS = (
    "controller",
    "gait",
    "motors",
    "seabed",
    "sensors",
    "sim",
    "tether",
    "valves",
    "water.current",
    "water.waves",
)
"""Those that `build_robot` never reads, so that one body serves for all their values."""


class Variants:
    def __init__(self, base: Settings) -> None:
        self.base, self.path = base, base.source
        self._body = lru_cache(maxsize=16)(self._build)
        self._saved_at: dict[Path, int] = {}

    def settings(self, changes: Changes) -> Settings:
        return self.base.overridden(changes=changes)

    def robot(self, changes: Changes) -> Robot:
        settings = self.settings(changes)
        built = {key: value for key, value in changes.items() if not key.startswith(UNBUILT_SECTIONS)}
        return replace(self._body(json.dumps(built)), settings=settings)

    def _build(self, changes: str) -> Robot:
        settings = self.settings(json.loads(changes))
        if settings.urdf is not None:
            urdf = urdf_path(settings)
            saved_at = urdf.stat().st_mtime_ns
            if self._saved_at.setdefault(urdf, saved_at) != saved_at:
                raise ComputationError(f"{urdf} was changed while the runs were under way")
        return build_robot(settings)


def as_overrides(changes: Changes) -> list[str]:
    return [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in changes.items()]


def value_at(section: Any, key: str) -> Any:
    """The setting at a dotted key, in SI units. A list's item goes by its name or its index."""
    for part in key.split("."):
        if isinstance(section, tuple):
            named = [item for item in section if getattr(item, "name", None) == part]
            section = named[0] if named else section[int(part)]
        else:
            section = section[part] if isinstance(section, dict) else getattr(section, part)
    return section


def unit_at(section: Any, key: str) -> str:
    """The SI unit of the setting at a dotted key, or of the list or table that holds it."""
    path, _, name = key.rpartition(".")
    parent = value_at(section, path) if path else section
    return (
        unit_of(type(parent).model_fields[name]) if isinstance(parent, BaseModel) else unit_at(section, path)
    )
