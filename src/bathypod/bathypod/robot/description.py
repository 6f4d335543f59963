"""Everything that is known of a robot before it moves."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bathypod.errors import suggest
from bathypod.robot.skeleton import LinkFrame, Skeleton, parse_skeleton
from bathypod.robot.urdf_text import read_urdf
from bathypod.settings.bundled import bundled_folder
from bathypod.settings.model import Settings, load_settings
from bathypod.settings.world import LinkSettings
from bathypod.vectors import Records
from bathypod.water.hull import HULL, link_hulls


@dataclass(frozen=True)
class Robot:
    settings: Settings
    skeleton: Skeleton
    hulls: Records
    """The collision shapes with their coefficients, in the frames of their bodies."""

    @property
    def joint_names(self) -> tuple[str, ...]:
        return self.skeleton.joint_names

    @property
    def mass(self) -> float:
        return float(self.skeleton.bodies["mass"].sum())

    @property
    def volume(self) -> float:
        """The water that it displaces when wholly under."""
        return float(self.hulls["displacement"].sum())

    @property
    def wet_weight(self) -> float:
        """Weight less buoyancy when wholly under, in N."""
        return self.settings.gravity * (self.mass - self.settings.water.density * self.volume)


def load_robot(name: str | Path, overrides: Iterable[str] = ()) -> Robot:
    """The robot of a YAML file, a bundled name or a bare URDF, with `KEY=VALUE` overrides."""
    return build_robot(load_settings(name, overrides))


def build_robot(settings: Settings) -> Robot:
    path = urdf_path(settings)
    skeleton = parse_skeleton(read_urdf(path), str(path))
    return Robot(settings, skeleton, _hulls(settings, skeleton))


def urdf_path(settings: Settings) -> Path:
    if settings.urdf is None:
        raise settings.error("urdf", "is missing; name the robot's URDF or xacro file")
    beside = settings.source.parent / Path(settings.urdf).expanduser()
    for path in (beside, bundled_folder("urdf") / f"{settings.urdf}.urdf.xacro"):
        if path.is_file():
            return path
    raise settings.error("urdf", f"there is no file {beside}")


def find_link(settings: Settings, skeleton: Skeleton, key: str, name: str) -> LinkFrame:
    """The link that a key of the file names."""
    if name not in skeleton.links:
        raise settings.error(key, f"the URDF has no link '{name}'; {suggest(name, skeleton.links)}")
    return skeleton.links[name]


def _hulls(settings: Settings, skeleton: Skeleton) -> Records:
    shaped = dict.fromkeys(shape.link for shape in skeleton.shapes)
    for name in settings.links:
        find_link(settings, skeleton, f"links.{name}", name)
        if name not in shaped:
            raise settings.error(f"links.{name}", "the link has no collision shape for the water to act on")
    parts = [np.zeros(0, HULL)]
    for name in shaped:
        frame = skeleton.links[name]
        shapes = [shape for shape in skeleton.shapes if shape.link == name]
        hulls = link_hulls(shapes, settings.links.get(name, LinkSettings()), settings.water)
        hulls["body"] = frame.body
        hulls["rotation"] = frame.rotation @ hulls["rotation"]
        hulls["position"] = [frame.in_body(position) for position in hulls["position"]]
        parts.append(hulls)
    hulls = np.concatenate(parts, dtype=HULL)
    hulls.flags.writeable = False
    return hulls
