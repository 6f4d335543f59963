"""Which values the user gave. A command keeps those of `--set`, and says which of a file's it changes."""

from collections.abc import Iterable, Iterator
from typing import Any

from bathypod.settings.overrides import apply_overrides


def overridden_keys(overrides: Iterable[str]) -> set[str]:
    """Returns the dotted key of each value that they set, and of each section that holds one."""
    return {key for override in overrides for key in dotted_keys(apply_overrides({}, [override]))}


def dotted_keys(node: Any, prefix: str = "") -> Iterator[str]:
    """Yields the dotted key of each section and value in a document."""
    for key, value in node.items() if isinstance(node, dict) else ():
        yield f"{prefix}{key}"
        yield from dotted_keys(value, f"{prefix}{key}.")
