"""The base of every section of a file, and a check whose errors name the file, the key and the likely fix."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from bathypod.base.errors import InputError, suggest
from bathypod.base.quantities import DoubtfulPressureError


class Section(BaseModel):
    """A section is immutable, and strict about unknown keys. A field's docstring is its description."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)


class KeyedError(ValueError):
    """A section's validator raises this to blame one key below it, such as `pairs.3.e0`."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


Model = TypeVar("Model", bound=BaseModel)

_MAX_PROBLEMS = 6
_WORDING = {
    "missing": "is missing; add it",
    "tuple_type": "should be a list, such as [a, b]",
    **dict.fromkeys(("model_type", "dict_type"), "should hold 'key: value' entries"),
}


def validate(model: type[Model], document: Any, source: str) -> Model:
    """Returns `document` as a `model`. Errors call it by its `source`."""
    try:
        return model.model_validate(document)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling says more.
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        lines = [f"{source}: {_describe(model, problem)}" for problem in problems[:_MAX_PROBLEMS]]
        raise InputError("\n".join(lines)) from None


def explicit_pressures(model: type[BaseModel], document: Any) -> list[tuple[list[str], str]]:
    """Returns the path of each pressure that would be refused as doubtful, and the same pressure with its unit.

    They serve a document whose numbers are known to mean what they say, such as that of a recorded run.
    """
    try:
        model.model_validate(document)
    except ValidationError as error:
        return [
            (list(map(str, problem["loc"])), f"{cause.pascals:.12g} Pa")
            for problem in error.errors()
            if isinstance(cause := problem.get("ctx", {}).get("error"), DoubtfulPressureError)
        ]
    return []


def _describe(model: type[BaseModel], problem: ErrorDetails) -> str:
    path = [str(part) for part in problem["loc"]]
    cause = problem.get("ctx", {}).get("error")
    if isinstance(cause, KeyedError):
        path.append(cause.key)
    if cause is not None:
        text = str(cause)
    elif problem["type"] == "extra_forbidden":
        text = f"unknown key; {suggest(path[-1], _keys_at(model, path[:-1]))}"
    elif problem["type"] in _WORDING:
        text = _WORDING[problem["type"]]
    else:
        text = problem["msg"].removeprefix("Input ")
        if isinstance(problem["input"], str | float):
            text += f", not {problem['input']!s:.40}"
        if problem["type"].startswith("less_than"):
            text += "; a bare number is in SI units"
    return f"{'.'.join(path)}: {text}" if path else text


def _keys_at(model: type[BaseModel], path: Sequence[str]) -> list[str]:
    """Returns the valid keys of the section at `path`, whose list indices and user-given names are skipped."""
    for part in path:
        if part in model.model_fields:
            model = next(_sections_in(model.model_fields[part].annotation), model)
    return list(model.model_fields)


def _sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections_in(argument)
