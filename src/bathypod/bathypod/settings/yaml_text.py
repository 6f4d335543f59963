"""Reads YAML as nested dicts and lists of strings.

Scalars stay text, for the settings to interpret. YAML's own guesses would make `no` false, `010` eight
and `1:30` ninety.
"""

import json
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from bathypod.base.errors import InputError

MAX_FILE_BYTES = 256 * 1024
MAX_ALIASED_BYTES = 1024 * 1024
"""How much a document may grow when its aliases are written out. Nested ones grow exponentially."""
_BYTES_PER_VALUE = 8
_MERGE = "tag:yaml.org,2002:merge"


class _TextLoader(yaml.SafeLoader):
    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag == _MERGE or tag.endswith(":null")]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    yaml_constructors = {
        tag: constructor
        for tag, constructor in yaml.SafeLoader.yaml_constructors.items()
        if tag is None or tag.endswith((":null", ":str", ":seq", ":map"))
    } | {f"tag:yaml.org,2002:{kind}": yaml.SafeLoader.construct_yaml_str for kind in ("int", "float", "bool")}

    def __init__(self, text: str | bytes) -> None:
        super().__init__(text)
        self._sizes: dict[yaml.Node, int] = {}
        self._written = self._aliased = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, before = self.peek_event(), self._written + self._aliased  # type: ignore[no-untyped-call]
        node: Any = super().compose_node(parent, index)
        if not isinstance(event, yaml.AliasEvent):
            self._written += _BYTES_PER_VALUE + len(getattr(event, "value", ""))
            self._sizes[node] = self._written + self._aliased - before
            return node
        # A node that holds itself has no size yet.
        self._aliased += self._sizes.get(node, MAX_ALIASED_BYTES + 1)
        if self._aliased > MAX_ALIASED_BYTES:
            problem = f"its aliases (*name) expand past the limit of {MAX_ALIASED_BYTES // 1024} KiB"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != _MERGE:
                if key.value in seen:
                    problem = f"the key '{key.value}' is repeated; keep one"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return node


def read_bytes(path: Path, limit: int) -> bytes:
    """Returns a user's file, and refuses it at once if it is longer than `limit` bytes."""
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(content) > limit:
        raise InputError(f"{path}: the file is over the limit of {limit // 1024} KiB")
    return content


def parse_yaml(text: str | bytes, source: str) -> Any:
    """Returns the document in `text`. Errors call it by its `source`."""
    try:
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = "; indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
        if isinstance(text, bytes) and "\N{NO-BREAK SPACE}".encode() in text:
            hint += "; the file has no-break spaces, as from a web page, which YAML does not count as spaces"
        raise InputError(f"{source}: {line}{error.problem}{hint}") from None
    except yaml.YAMLError:
        raise InputError(f"{source}: this is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{source}: the nesting is too deep") from None


_parsed = lru_cache(16)(
    parse_yaml
)  # Parsing takes ten times as long as all the rest of loading a robot again.


def read_yaml(path: Path) -> dict[str, Any]:
    """Returns the mapping that a file holds."""
    document = deepcopy(_parsed(read_bytes(path, MAX_FILE_BYTES), str(path)))
    if not isinstance(document, dict):
        found = "the file is empty" if document is None else "this is not a settings file"
        raise InputError(f"{path}: {found}; expected lines of 'key: value'")
    return document


def as_typed(value: Any) -> Any:
    """Returns a value of no declared type with its numbers and flags as such, since our YAML leaves all as text."""
    if isinstance(value, list):
        return [as_typed(item) for item in value]
    if isinstance(value, dict):
        return {key: as_typed(item) for key, item in value.items()}
    with suppress(TypeError, ValueError):
        return json.loads(value)
    return value
