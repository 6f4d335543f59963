"""What the public functions share: the form of a result, its JSON, and how they tell of their work."""

import logging
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass
from pathlib import PurePath
from typing import Any, Protocol

Fact = tuple[str, str]
"""A label, and what a summary says beside it."""
Progress = Callable[[float], None]
"""A function that is told the share of the work that is done, from 0 to 1."""
OPTIONAL = {"optional": True}
"""The `metadata` of a field whose key is left out of the JSON while its value is None."""

log = logging.getLogger("bathypod")
"""The library prints nothing. It logs each stage of long work here as INFO, and each `note` as a WARNING."""


class Result(Protocol):
    """A frozen dataclass whose fields are the keys of `--json`, but for those with `repr=False`."""

    def facts(self) -> Iterable[Fact]:
        """Give the lines of the command's summary, other than its `problems`."""


def note(sentence: str) -> None:
    """Tell the user of something that they should know, and that is no part of the result."""
    log.warning("note: %s", sentence)


def answer_of(result: Any) -> dict[str, Any]:
    """Convert a result to what `--json` prints: plain values, with None for a number that is not finite."""
    answer = {}
    for field in fields(result):
        if not field.repr or (
            (value := getattr(result, field.name)) is None and "optional" in field.metadata
        ):
            continue
        answer[field.name] = _plain(value)
        if field.name == "problems":
            # A plain sentence has no code.
            answer["problem_codes"] = [getattr(problem, "code", None) for problem in value]
    return answer


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return answer_of(value)
    if hasattr(value, "model_dump"):  # A section of the settings.
        value = value.model_dump(exclude_unset=True)
    if hasattr(value, "tolist"):  # An array or a number of NumPy's.
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, str | PurePath):
        return str(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value
