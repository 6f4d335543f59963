"""Tells one version of Bathypod's source from another, so that results of the two are not mixed unawares."""

import hashlib
import re
from functools import cache
from pathlib import Path

_IMPORT = re.compile(r"^from (bathypod[\w.]*) import (\([^)]*\)|.*)|^import (bathypod[\w.]*)", re.MULTILINE)
_SOURCE_ROOT = Path(__file__).parents[2]


def source_hash(module: str, root: Path = _SOURCE_ROOT) -> str:
    """Return a hash of a module's source and of all Bathypod source that it imports."""
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in sources:
            sources[name], imports = _read_module(name, root)
            waiting += imports
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:16]


@cache
def _read_module(name: str, root: Path) -> tuple[str, list[str]]:
    """Return a module's text and the names that it imports; nothing for a name that is no module."""
    stem = root.joinpath(*name.split("."))
    files = [path for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.is_file()]
    text = files[0].read_text(encoding="utf-8") if files else ""
    imports = []
    for package, members, whole in _IMPORT.findall(text):
        imports += [package or whole, *(f"{package}.{member}" for member in re.findall(r"\w+", members))]
    return text, imports
