"""Brings a stored file up to the present format, so that it keeps the meaning that it had.

A file with no `format` is in format 1. Only what was stored is upgraded: overrides follow the present rules.
"""

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

from bathypod.errors import InputError
from bathypod.quantities import parse_quantity
from bathypod.settings.height_map import HeightMapSettings, load_site, map_path
from bathypod.settings.overrides import apply_changes, entry_at
from bathypod.settings.study import StudySettings
from bathypod.settings.validation import validate
from bathypod.settings.world import WaterSettings

FORMAT = 2

_NORMAL_LITRE = re.compile(r"^([-+.\de]+\s*\(?)nl(?![a-z])", re.IGNORECASE)
_NUMBER = re.compile(r'\s*"?[-+.]?\d')


def upgrades(document: dict[str, Any], source: Path) -> dict[str, Any]:
    """The changes, by dotted key, that turn a document from the file `source` into one of the present format."""
    if str(document.get("format", 1)) != "1":
        return {}
    return {"format": FORMAT} | _from_format_1(document, source)


def upgraded_study(study: StudySettings, robot: dict[str, Any], source: Path) -> StudySettings:
    """`robot` is the upgraded document that the study's changes are made to, and `source` is its file."""
    if study.format == FORMAT:
        return study
    first_run, implied = apply_changes(robot, study.set | study.first_point), {}

    def upgraded(key: str, value: Any) -> Any:
        holder = {"value": value}
        for changed, new in _from_format_1(apply_changes(first_run, {key: value}), source).items():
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


def _from_format_1(document: dict[str, Any], source: Path) -> dict[str, Any]:
    changes = dict(_plain_litres(document.get("valves"), "valves"))
    waves = entry_at(document, "water.waves")
    if isinstance(waves, dict) and waves.keys() & {"height", "period"} and "spectrum" not in waves:
        changes["water.waves.spectrum"] = "regular"
    if _held_heights(document, source):
        given = entry_at(document, "seabed.height_map")
        changes |= {"seabed.height_map": {"file": given}} if isinstance(given, str) else {}
        changes["seabed.height_map.values"] = "height"
    return changes


def _plain_litres(node: Any, key: str) -> Iterator[tuple[str, str]]:
    """Format 1 took `Nl` for a litre at 20 degrees C, which is written `L`."""
    if isinstance(node, dict):
        for name, value in node.items():
            yield from _plain_litres(value, f"{key}.{name}")
    elif isinstance(node, str) and _NORMAL_LITRE.match(node):
        yield key, _NORMAL_LITRE.sub(r"\1L", node)


def _held_heights(document: dict[str, Any], source: Path) -> bool:
    """Whether format 1 took a map with no `values` for heights.

    It did unless the map's heading spoke of depth. But it refused one that lay all on one side of zero, and at the
    start further from zero than a quarter of `water.depth`. Such a file had no meaning to keep.
    """
    given = entry_at(document, "seabed.height_map")
    given = {"file": given} if isinstance(given, str) else given
    if not isinstance(given, dict) or given.get("values"):
        return False
    try:
        as_heights = validate(HeightMapSettings, given | {"values": "height"}, "")
        surface = parse_quantity(entry_at(document, "water.depth") or WaterSettings().depth, "m")
        site = load_site(as_heights, source, surface)
    except InputError:  # It is reported when the settings are read.
        return False
    with map_path(as_heights.file, source).open("rb") as file:
        head = file.read(20_000).replace(b"\0", b"").decode("latin-1").lower().splitlines()
    heading = ["", *takewhile(lambda line: not _NUMBER.match(line), head)][-1]
    is_table = not as_heights.file.lower().endswith((".tif", ".tiff"))
    is_one_sided = site.heights.min() > 0 or site.heights.max() < 0
    was_refused = is_one_sided and abs(site.start_height) > surface / 4
    return not (was_refused or (is_table and "depth" in heading))
