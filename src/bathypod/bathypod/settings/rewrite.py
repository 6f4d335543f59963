"""Writes a changed copy of a user's file, keeping its comments and order."""

import io
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from bathypod.settings.overrides import apply_overrides, replaced


def rewrite(
    source: Path, target: Path, changes: Mapping[str, Any], overrides: Iterable[str] = (), note: str = ""
) -> None:
    """Save `source` as `target`, with `--set` overrides and then `changes`, by dotted key.

    A `note` replaces the comment beside each changed number, which spoke of the old one.
    """
    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 1000, True
    document = apply_overrides(yaml.load(source.read_bytes()), overrides)
    for key, value in changes.items():
        *sections, last = key.split(".")
        document = replaced(document, [*sections, last], _in_one_line(value), key)
        if note and isinstance(value, float):
            _annotate(document, sections, last, note)
    urdf = source.parent / document.get("urdf", "")
    if urdf.is_file() and not Path(document["urdf"]).is_absolute():
        document["urdf"] = os.path.relpath(urdf.resolve(), target.parent.resolve())
    text = io.StringIO()
    yaml.dump(document, text)
    target.write_text(text.getvalue(), encoding="utf-8")


def _in_one_line(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _in_one_line(item) for key, item in value.items()}
    if not isinstance(value, list | tuple):
        return value
    items = CommentedSeq(map(_in_one_line, value))
    items.fa.set_flow_style()
    return items


def _annotate(node: Any, sections: list[str], key: str, note: str) -> None:
    for section in sections:
        node = node.get(section) if isinstance(node, dict) else None
    if isinstance(node, CommentedMap) and key in node.ca.items and (old := node.ca.items[key][2]):
        beside, _, below = old.value.partition("\n")  # It holds the comment lines that follow, too.
        old.value = f"# {note}\n{below}" if beside else old.value
