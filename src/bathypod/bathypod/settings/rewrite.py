"""Writes a changed copy of a user's file, keeping its comments and order."""

import io
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq

from bathypod.settings.overrides import apply_overrides


def rewrite(source: Path, target: Path, changes: Mapping[str, Any], overrides: Iterable[str] = ()) -> None:
    """Save `source` as `target`, with `--set` overrides and then `changes`, by dotted key."""
    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 1000, True
    document = apply_overrides(yaml.load(source.read_bytes()), overrides)
    for key, value in changes.items():
        *sections, last = key.split(".")
        node = document
        for section in sections:
            node[section] = node = node.get(section) or {}
        node[last] = _in_one_line(value)
    urdf = source.parent / document.get("urdf", "")
    if urdf.is_file() and not Path(document["urdf"]).is_absolute():
        document["urdf"] = os.path.relpath(urdf.resolve(), target.parent.resolve())
    text = io.StringIO()
    yaml.dump(document, text)
    target.write_text(text.getvalue(), encoding="utf-8")


def _in_one_line(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value
    items = CommentedSeq(map(_in_one_line, value))
    items.fa.set_flow_style()
    return items
