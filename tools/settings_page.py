"""Prints docs/settings.md from the settings' declarations: `make docs`."""

import inspect
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from bathypod.settings.bellows import BellowsSettings, StageSettings
from bathypod.settings.model import Settings
from bathypod.settings.parameters import unit_of
from bathypod.settings.section import section_in, type_parts
from bathypod.settings.study import StudySettings

INTRODUCTION = """# Settings

Every key of a [robot, chain or bellows file](robot-files.md), and of a [study](studies.md).
Those of a robot are also keys for `--set`, and [ROS parameters](ros.md#parameters), as in `water.depth`.
A bare number is in the unit shown, and a value may carry [a unit of its own](robot-files.md#values).
`NAME` stands for a name of yours, and `N` for an item of a list.

`make docs` writes this page from the declarations in `bathypod/settings`.
"""


def spelt(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(spelt, value))}]" if value else ""
    if isinstance(value, float):
        return f"{value:g}"
    return "" if value is None or isinstance(value, dict | BaseModel) else f"`{str(value).lower()}`"


def link(title: str) -> str:
    return f"[{title}](#{title.replace('.', '').replace(' ', '-').lower()})"


def tables(model: type[BaseModel], path: str, title: str, seen: dict[type, str]) -> Iterator[str]:
    """Yields the lines of a section and of those in it. One that is like an earlier one gives only its differences."""
    like = next((seen[base] for base in model.__mro__ if base in seen), None)
    own = {} if model in seen else inspect.get_annotations(model)
    fields = {name: field for name, field in model.model_fields.items() if not like or name in own}
    about = [] if model in seen or not model.__doc__ else [inspect.cleandoc(model.__doc__)]
    seen.setdefault(model, title)
    if model is BellowsSettings:
        seen[StageSettings] = title
    yield f"## {title}\n"
    if about or like:
        yield " ".join([*about, *([f"It has the keys of {link(like)}."] if like else [])]) + "\n"
    if fields:
        yield "| key | default | unit | meaning |\n|---|---|---|---|"
    below = []
    for name, field in fields.items():
        words = [" ".join((field.description or "").split())]
        literals = [part for part in type_parts(field.annotation) if get_origin(part) is Literal]
        choices = [each for literal in literals for each in get_args(literal)]
        if len(choices) > 1 and name != "format":
            words.append(f"One of {', '.join(f'`{each}`' for each in choices)}.")
        if inner := section_in(field):
            key = path + name + {dict: ".NAME", tuple: ".N"}.get(get_origin(field.annotation), "")
            below.append((inner, key))
            words.append(f"See {link(key)}.")
        default = "required" if field.is_required() else spelt(field.get_default(call_default_factory=True))
        unit = unit_of(field).replace("*", " ")
        yield f"| `{name}` | {default} | {unit} | {' '.join(filter(None, words))} |"
    if fields:
        yield ""
    for section, key in below:
        yield from tables(section, f"{key}.", key, seen)


def page() -> str:
    seen: dict[type, str] = {}
    lines = [*tables(Settings, "", "The top level", seen), *tables(StudySettings, "", "A study", seen)]
    return "\n".join([INTRODUCTION, *lines])


if __name__ == "__main__":
    print(page(), end="")
