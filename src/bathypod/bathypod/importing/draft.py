"""A robot file in the making, and its text, with comments that say where each part came from."""

import os
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from bathypod.base.results import Fact
from bathypod.robot.description import Robot, build_robot
from bathypod.settings.migration import FORMAT
from bathypod.settings.model import Settings, settings_from
from bathypod.settings.overrides import apply_overrides

_WIDTH = 110
_COMMENTS = {
    "urdf": "A relative path starts from this file. The importer never changes it.",
    "links": "What differs from the URDF. A flooded link takes dry_mass, wet_weight and weighed_in.",
    "stand": "The standing pose, in radians, or in metres for a joint that slides.",
    "lie": "The pose that it lowers itself to when it is disarmed.",
    "axes": "Those of the URDF's root link. The robot hangs under a new one, with x forward and z up.",
    "feet": "Each is taken as a ball in the far end of the link.",
    "motors": "Scaled to the wet weight and the legs' length. These are not your motors' gains: "
    "enter those when you know them. The URDF's effort and velocity limits apply.",
    "gait": "Scaled to the robot, and tried in simulation. An envelope is the fastest that it "
    "follows a command each way, in m/s and rad/s. "
    "After a change to its stride, its motors or its weight, `bathypod calibrate-gait` measures that again.",
    "water": "Fresh water has 1000 kg/m^3, and the sea 1025.",
    "seabed": "Scaled so that the feet sink by 2 % of the hips' height. Enter your own ground's, if known.",
}
_NO_LINKS = """\
# links:
#   LINK: {dry_mass: 1.2 kg, wet_weight: 3.5 N, weighed_in: 1000 kg/m^3}
"""


@dataclass(frozen=True)
class Draft:
    """What the importer has chosen so far. The user's overrides stand above all of it."""

    urdf: Path
    overrides: Sequence[str]
    chosen: dict[str, Any]

    def adding(self, **sections: Any) -> "Draft":
        return replace(self, chosen=_merged(self.chosen, sections))

    @property
    def document(self) -> dict[str, Any]:
        return _merged(self.chosen, apply_overrides({}, self.overrides)) | {"urdf": self.urdf.name}

    def build(self) -> Robot:
        return build_robot(settings_from(self.document, self.urdf))


def _merged(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {key: _merged(under.get(key), value) for key, value in over.items()}


class _TextDumper(yaml.SafeDumper):
    """Quotes only what would be read as nothing, since the settings read every scalar as text."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeDumper.yaml_implicit_resolvers.items()
    }

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=True)


_TextDumper.add_representer(list, _TextDumper.represent_list)


def robot_file(settings: Settings, path: Path, facts: Iterable[Fact], is_ballasted: bool = False) -> str:
    """Return the text of an imported robot's settings, to be saved at `path`. The `facts` head it."""
    place, folder = settings.source.parent.resolve() / settings.source.name, path.parent.resolve()
    # Files that share no folder will not be moved together.
    urdf = os.path.relpath(place, folder) if place.parts[:2] == folder.parts[:2] else str(place)
    document = settings.document | {"format": str(FORMAT), "urdf": urdf}
    text = comment("Written by `bathypod import`, which found:")
    text += "".join(comment(f"{label}: {value}", indent="  ") for label, value in facts)
    for key in Settings.model_fields:
        if key == "links" or document.get(key):
            text += "\n" + comment(_COMMENTS.get(key, ""))
            if key == "links" and is_ballasted:
                text += comment(
                    "The ballast is the importer's, and is not in the URDF: the real robot needs it too. "
                    "It is a ball of lead, which displaces water only where it lies outside the sealed hull."
                )
            text += _dump({key: document[key]}) if document.get(key) else _NO_LINKS
    return text


def _dump(section: dict[str, Any]) -> str:
    return yaml.dump(section, Dumper=_TextDumper, sort_keys=False, allow_unicode=True, width=_WIDTH)


def comment(text: str, indent: str = "") -> str:
    """Wrap a text into comment lines. A name from the URDF may hold anything, and must not break out of them."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    lines = textwrap.wrap(printable, _WIDTH - 2, initial_indent=indent, subsequent_indent=2 * indent)
    return "".join(f"# {line}\n" for line in lines)
