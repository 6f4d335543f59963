"""`--set a.b=VALUE`."""

from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any

from bathypod.base.errors import InputError, suggest
from bathypod.settings.yaml_text import parse_yaml

ABSENT: Any = ...
"""As the value of a change, it takes the key away."""


def apply_overrides(document: dict[str, Any], overrides: Iterable[str]) -> dict[str, Any]:
    """A copy of `document` with each `KEY=VALUE` set. A list's item goes by its name or its index."""
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set {override}: expected KEY=VALUE, such as water.depth=30")
        source = f"--set {override}"
        document = replaced(document, key.strip().split("."), parse_yaml(text, source), source)
    return document


def apply_changes(document: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """The same for values by dotted key."""
    for key, value in changes.items():
        document = replaced(document, key.split("."), value, key)
    return document


def entry_at(node: Any, key: str) -> Any:
    """What nested mappings hold at a dotted key, or None."""
    for part in key.split("."):
        node = node.get(part) if isinstance(node, dict) else None
    return node


def replaced(node: Any, path: list[str], value: Any, source: str) -> Any:
    """Copies along the path, since YAML anchors may share a node between two places."""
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


def _index(items: list[Any], key: str, source: str) -> int:
    names = [str(item.get("name", i) if isinstance(item, dict) else i) for i, item in enumerate(items)]
    if key in names:
        return names.index(key)
    if key.isdecimal() and int(key) < len(items):
        return int(key)
    raise InputError(f"{source}: the list has no item '{key}'; {suggest(key, names)}")
