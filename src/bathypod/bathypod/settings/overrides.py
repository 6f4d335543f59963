"""Changes to a file's settings by dotted key, from `--set a.b=VALUE` or from Python."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any, TypeAlias

import numpy as np

from bathypod.base.errors import InputError, suggest
from bathypod.settings.yaml_text import parse_yaml

Overrides: TypeAlias = Mapping[str, Any] | Iterable[str] | None
"""Values by dotted key, as in `{"water.depth": 30}`, or texts such as `"water.depth=30 m"`.

A value is read as if it were typed in the file. A nested dict changes only the keys that it holds.
"""

ABSENT: Any = ...
"""As the value of a change, it takes the key away."""


def override_texts(overrides: Overrides) -> list[str]:
    """Returns any form of overrides as a list of `KEY=VALUE` texts, to which more may be added."""
    if isinstance(overrides, Mapping):
        return [text for key, value in overrides.items() for text in _texts(str(key), value)]
    if overrides is None:
        return []
    texts = (
        list(overrides) if isinstance(overrides, Iterable) and not isinstance(overrides, str) else [overrides]
    )
    for text in texts:
        if not isinstance(text, str) or "=" not in text or not text.partition("=")[0].strip():
            raise InputError(f"override {text!r:.80}: expected KEY=VALUE, such as water.depth=30")
    return texts


def _texts(key: str, value: Any) -> Iterator[str]:
    def plain(item: Any) -> Any:
        if isinstance(item, np.ndarray | np.generic):
            return item.tolist()
        if isinstance(item, os.PathLike):
            return os.fspath(item)
        if isinstance(item, Mapping | Sequence) and not isinstance(item, bytes):
            return dict(item) if isinstance(item, Mapping) else list(item)
        raise TypeError(f"expected a number, a text, a path, a list or a dict, but got {item!r:.40}")

    if isinstance(value, Mapping) and value:
        for name, entry in value.items():
            yield from _texts(key + "." + str(name).replace(".", r"\."), entry)
        return
    if "=" in key or not key.strip():
        raise InputError(f"override {key!r}: expected a dotted key, such as water.depth")
    try:
        yield f"{key}={json.dumps(value, ensure_ascii=False, default=plain)}"
    except (TypeError, ValueError) as error:
        raise InputError(f"override {key}: {error}") from None


def apply_overrides(document: dict[str, Any], overrides: Overrides) -> dict[str, Any]:
    """Returns a copy of `document` with each override set.

    A list's item goes by its name or its index. A dot that is part of a name has a backslash before it.
    """
    for override in override_texts(overrides):
        key, _, text = override.partition("=")
        path = [part.replace(r"\.", ".") for part in re.split(r"(?<!\\)\.", key.strip())]
        source = f"override {override}"
        document = replaced(document, path, parse_yaml(text, source), source)
    return document


def apply_changes(document: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a copy of `document` with values set by dotted key, as they are. A float is in SI units."""
    for key, value in changes.items():
        document = replaced(document, key.split("."), value, key)
    return document


def entry_at(node: Any, key: str) -> Any:
    """Returns what nested mappings hold at a dotted key, or None."""
    for part in key.split("."):
        node = node.get(part) if isinstance(node, dict) else None
    return node


def replaced(node: Any, path: list[str], value: Any, source: str) -> Any:
    """Returns `node` with a value set. It copies along the path, since YAML anchors may share a node."""
    if not path:
        return value
    node = {} if node is None else copy(node)
    if isinstance(node, list):
        index = _index(node, path[0], source)
        node[index] = replaced(node[index], path[1:], value, source)
    elif isinstance(node, dict) and value is ABSENT and (len(path) == 1 or node.get(path[0]) is None):
        node.pop(path[0], None)
    elif isinstance(node, dict):
        node[path[0]] = replaced(node.get(path[0]), path[1:], value, source)
    else:
        raise InputError(f"{source}: '{path[0]}' is below a single value, which has no keys")
    return node


def item_names(items: list[Any]) -> list[str]:
    """Returns what a dotted key calls each item of a list: its name, or else its index."""
    return [str(item.get("name", i) if isinstance(item, dict) else i) for i, item in enumerate(items)]


def _index(items: list[Any], key: str, source: str) -> int:
    if key in (names := item_names(items)):
        return names.index(key)
    if key.isdecimal() and int(key) < len(items):
        return int(key)
    raise InputError(f"{source}: the list has no item '{key}'; {suggest(key, names)}")
