"""Gives the settings as a flat list of dotted keys, for ROS parameters and for the docs."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from bathypod.base.errors import InputError
from bathypod.settings.devices import Valve
from bathypod.settings.model import load_settings


class Setting(NamedTuple):
    key: str
    value: Any
    """It is in SI units."""
    unit: str
    description: str


def flat_settings(section: BaseModel, prefix: str = "", inherits: bool = False) -> Iterator[Setting]:
    """Yield every number, flag, name and list of those. Lists of sections, such as `muscles`, are left out.

    So is whatever the valve of one channel `inherits` from all valves.
    """
    for name, field in type(section).model_fields.items():
        if inherits and name not in section.model_fields_set:
            continue
        value = getattr(section, name)
        entries = (
            {f"{name}.{key}": each for key, each in value.items()}
            if isinstance(value, dict)
            else {name: value}
        )
        for key, each in entries.items():
            if isinstance(each, BaseModel):
                yield from flat_settings(each, f"{prefix}{key}.", inherits or type(each) is Valve)
            elif not isinstance(each, tuple | list | dict) or (
                each and all(isinstance(x, float) for x in each)
            ):
                yield Setting(prefix + key, each, unit_of(field), " ".join((field.description or "").split()))


def as_overrides(parameters: Mapping[str, object]) -> list[str]:
    """Write each as `KEY=VALUE`. ROS reads YAML's null as text."""
    return [
        f"{key}={value if value == 'null' else json.dumps(value, default=list)}"
        for key, value in parameters.items()
    ]


def changed_parameters(file: str, overrides: Sequence[str], parameters: Mapping[str, object]) -> list[str]:
    """The overrides for those parameters that differ from what a robot has already.

    A dump holds every default too, and a default that is written out is not the same as one that is left out.
    """
    known: dict[str, object] = {}
    with suppress(InputError):  # The parameters may be what completes the file.
        if parameters:
            known = {each.key: each.value for each in flat_settings(load_settings(file, overrides))}
    same = set(as_overrides(known))
    return [override for override in as_overrides(parameters) if override not in same]


def unit_of(field: FieldInfo) -> str:
    """The SI unit of a bare number there, if it has one."""
    waiting = [*field.metadata, field.annotation]
    while waiting:
        part = waiting.pop(0)
        if unit := getattr(getattr(part, "func", None), "keywords", {}).get("unit"):
            return unit
        waiting += get_args(part)
    return ""
