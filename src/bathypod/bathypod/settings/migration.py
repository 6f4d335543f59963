"""Brings a stored file up to the present format, so that it keeps the meaning that it had.

A file with no `format` is in format 1. Only what was stored is upgraded: overrides follow the present rules.
"""

import re
from collections.abc import Iterator
from typing import Any

from bathypod.settings.overrides import apply_changes, entry_at
from bathypod.settings.study import StudySettings

FORMAT = 2

_NORMAL_LITRE = re.compile(r"^([-+.\de]+\s*\(?)nl(?![a-z])", re.IGNORECASE)


def upgrades(document: dict[str, Any]) -> dict[str, Any]:
    """Returns the changes, by dotted key, that turn a document into one of the present format."""
    if str(document.get("format", 1)) != "1":
        return {}
    return {"format": FORMAT} | _from_format_1(document)


def upgraded_study(study: StudySettings, robot: dict[str, Any]) -> StudySettings:
    """Returns a study in the present format, given the upgraded document of the `robot` that it changes."""
    if study.format == FORMAT:
        return study
    first_run, implied = apply_changes(robot, study.set | study.first_point), {}

    def upgraded(key: str, value: Any) -> Any:
        holder = {"value": value}
        for changed, new in _from_format_1(apply_changes(first_run, {key: value})).items():
            if f"{changed}.".startswith(f"{key}."):
                holder = apply_changes(holder, {"value" + changed.removeprefix(key): new})
            elif entry_at(first_run, changed) is None and key.startswith(changed.rpartition(".")[0] + "."):
                implied[changed] = new
        return holder["value"]

    fixed = {key: upgraded(key, value) for key, value in study.set.items()}
    grid = {
        key: {part: upgraded(key, end) if part in ("start", "stop") else end for part, end in each.items()}
        if isinstance(each, dict)
        else [upgraded(key, value) for value in each]
        for key, each in study.grid.items()
    }
    return study.model_copy(update={"format": FORMAT, "set": fixed | implied, "grid": grid})


def _from_format_1(document: dict[str, Any]) -> dict[str, Any]:
    changes: dict[str, Any] = dict(_plain_litres(document.get("valves"), "valves"))
    waves = entry_at(document, "water.waves")
    if isinstance(waves, dict) and waves.keys() & {"height", "period"} and "spectrum" not in waves:
        changes["water.waves.spectrum"] = "regular"
    if isinstance(given := entry_at(document, "seabed.height_map"), str):
        changes["seabed.height_map"] = {"file": given, "values": "format_1"}
    elif isinstance(given, dict) and not given.get("values"):
        changes["seabed.height_map.values"] = "format_1"
    return changes


def _plain_litres(node: Any, key: str) -> Iterator[tuple[str, str]]:
    """Yields the flows in `Nl`, which format 1 took for a litre at 20 degrees C, written in `L`."""
    if isinstance(node, dict):
        for name, value in node.items():
            yield from _plain_litres(value, f"{key}.{name}")
    elif isinstance(node, str) and _NORMAL_LITRE.match(node):
        yield key, _NORMAL_LITRE.sub(r"\1L", node)
