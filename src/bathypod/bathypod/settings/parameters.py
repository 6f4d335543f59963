"""Gives the settings as a flat list of dotted keys, for ROS parameters and for the docs."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from bathypod.base.errors import InputError
from bathypod.settings.devices import Valve
from bathypod.settings.model import load_settings
from bathypod.settings.section import type_parts


class Setting(NamedTuple):
    """This is one key of a file, as a ROS parameter shows it."""

    key: str
    value: Any
    """It is in SI units."""
    unit: str
    description: str


def flat_settings(section: BaseModel, prefix: str = "", inherits: bool = False) -> Iterator[Setting]:
    """Yields every number, flag, name and list of those. Lists of sections, such as `muscles`, are left out.

    So is whatever the valve of one channel `inherits` from all valves.
    """
    for name, field in type(section).model_fields.items():
        if inherits and name not in section.model_fields_set:
            continue
        value = getattr(section, name)
        for entry, each in value.items() if isinstance(value, dict) else [(None, value)]:
            key = prefix + (name if entry is None else f"{name}.{entry}")
            if isinstance(each, BaseModel):
                yield from flat_settings(each, f"{key}.", inherits or type(each) is Valve)
            elif not isinstance(each, tuple | list | dict) or (
                each and all(isinstance(x, float) for x in each)
            ):
                yield Setting(key, each, unit_of(field), " ".join((field.description or "").split()))


def as_overrides(parameters: Mapping[str, object]) -> list[str]:
    """Writes each as `KEY=VALUE`. ROS reads YAML's null as text."""
    return [
        f"{key}={value if value == 'null' else json.dumps(value, default=list)}"
        for key, value in parameters.items()
    ]


def changed_parameters(file: str, overrides: Sequence[str], parameters: Mapping[str, object]) -> list[str]:
    """Returns the overrides for those parameters that differ from what a robot has already.

    A dump holds every default too, and a default that is written out is not the same as one that is left out.
    """
    known: dict[str, object] = {}
    with suppress(InputError):  # The parameters may be what completes the file.
        if parameters:
            known = {each.key: each.value for each in flat_settings(load_settings(file, overrides))}
    same = set(as_overrides(known))
    return [override for override in as_overrides(parameters) if override not in same]


def unit_of(field: FieldInfo) -> str:
    """Returns the SI unit of a bare number there, if it has one."""
    parsers = (getattr(part, "func", None) for part in (*field.metadata, *type_parts(field.annotation)))
    return next(filter(None, (getattr(parser, "keywords", {}).get("unit") for parser in parsers)), "")
