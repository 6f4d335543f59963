"""Everything that is known of a robot before it moves."""

import logging
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pinocchio as pin

from bathypod.base.errors import InputError
from bathypod.base.records import Array, Records, concatenate
from bathypod.robot.chains import Chain, Spring, build_chains, chain_of, joint_springs, weight_loads
from bathypod.robot.friction import pin_arms
from bathypod.robot.hulls import build_hulls, muscle_hulls, with_part_volumes
from bathypod.robot.legs import Leg, leg_to
from bathypod.robot.musculature import Musculature, mount_muscles
from bathypod.robot.names import find_joint, find_link
from bathypod.robot.obstructions import obstructions
from bathypod.robot.planar import planar_urdf
from bathypod.robot.skeleton import LinkFrame, Skeleton, parse_skeleton
from bathypod.robot.urdf.text import read_urdf
from bathypod.robot.valves import Valves
from bathypod.robot.weights import part_lumps, weighed_urdf, with_point_masses
from bathypod.settings.bellows import BASE_FRAME, MountSettings
from bathypod.settings.bundled import bundled_folder
from bathypod.settings.devices import ValveSettings
from bathypod.settings.file_cache import cached_while_unchanged, depend_on
from bathypod.settings.model import Settings, load_settings
from bathypod.settings.overrides import Overrides, override_texts
from bathypod.water.hull import Hull, scaled_hulls

_BENCH = '<robot name="bellows"><link name="base_link"/></robot>'
_OF_THE_SEA = {"current", "current_exponent", "current_height", "depth", "waves"}
_NOT_OF_THE_BODY: dict[str, Any] = {
    **dict.fromkeys(("controller", "design", "gait", "hardware", "monitor", "motors", "safety"), True),
    **dict.fromkeys(("scenario", "scenarios", "seabed", "sensors", "sim", "tether"), True),
    "valves": ValveSettings.model_fields.keys() - {"fluid"},
    "water": {*_OF_THE_SEA, "drag_scale", "added_mass_scale"},
}
"""The settings that `_assemble` never reads, so that one body serves for all their values."""


@dataclass(frozen=True, eq=False)
class Robot:
    """A robot's settings, skeleton, hulls, poses, legs and muscles. Nothing changes it once it is built."""

    settings: Settings
    skeleton: Skeleton
    hulls: Records[Hull]
    """The collision shapes with their coefficients, in the frames of their bodies."""
    stand: Array
    """The joint angles at which it stands."""
    lie: Array
    """The joint angles at which it rests on its belly."""
    legs: tuple[Leg, ...]
    muscles: Musculature
    springs: Records[Spring]
    """The spring in each joint, which most often has no stiffness."""
    chains: Mapping[str, Chain]
    pins: Array
    """The friction torque in each joint, for each newton on its pin."""

    @property
    def joint_names(self) -> tuple[str, ...]:
        return self.skeleton.joint_names

    @property
    def valve_names(self) -> tuple[str, ...]:
        """The names of the muscles' channels, and then of the bellows."""
        return (*self.muscles.channel_names, *self.bellows_names)

    @cached_property
    def bellows_names(self) -> list[str]:
        """The name of each bellows, from the base up."""
        return self.settings.bellows.channels if self.settings.bellows else []

    @property
    def bellows_limits(self) -> Array:
        """The least pressure of each bellows, over a row of the greatest."""
        stages = self.settings.bellows.by_channel if self.settings.bellows else []
        return np.array([[each.min_pressure for each in stages], [each.max_pressure for each in stages]])

    @property
    def bellows_mount(self) -> LinkFrame:
        """The base frame of its bellows. A link that is not the robot's own stands in for its root."""
        links, bellows = self.skeleton.links, self.settings.bellows
        if BASE_FRAME in links:
            return links[BASE_FRAME]
        mount = bellows.mount if bellows else MountSettings()
        link = links.get(mount.link or "", links[self.skeleton.root_link])
        return LinkFrame(link.body, link.rotation @ pin.rpy.rpyToMatrix(*mount.rpy), link.in_body(mount.xyz))

    @cached_property
    def valves(self) -> Valves:
        """Its valves and their supply are worked out once, when they are first needed."""
        return Valves(self.settings, self.muscles)

    @property
    def mass(self) -> float:
        return float(self.skeleton.bodies["mass"].sum())

    @property
    def volume(self) -> float:
        """The water that it displaces when wholly under."""
        return float(self.hulls["displacement"].sum())

    @property
    def wet_weight(self) -> float:
        """The weight less the buoyancy when wholly under water, in N."""
        return self.settings.gravity * (self.mass - self.settings.water.density * self.volume)

    def joined(self, chains: Sequence[Chain]) -> Chain:
        """Returns one chain of all the joints of these chains."""
        if len(chains) == 1:
            return chains[0]
        joints = list(dict.fromkeys(joint for chain in chains for joint in chain.joints))
        loads = concatenate(*(chain.loads for chain in chains))
        weights = weight_loads(self.settings, self.skeleton, self.hulls)
        return chain_of("+".join(c.name for c in chains), joints, loads, weights, self.skeleton, self.muscles)

    def obstructions(self, angles: Array) -> list[str]:
        """Returns a sentence for each muscle that cuts through a link at these joint angles, or any row of them."""
        return obstructions(self.skeleton, self.muscles, angles)

    def with_gait(self, **changes: object) -> "Robot":
        """Returns the same robot with other gait settings, which are not checked."""
        gait = self.settings.gait.model_copy(update=changes)
        return replace(self, settings=self.settings.model_copy(update={"gait": gait}))


def load_robot(name: str | Path, overrides: Overrides = ()) -> Robot:
    """Returns the robot of a YAML file, a bundled name or a bare URDF, with overrides by dotted key.

    Whatever was mended in its URDF, or left out, is logged as a warning. So is a muscle that cuts through a link.
    """
    return as_robot(name, overrides)


def as_robot(robot: Robot | str | Path, overrides: Overrides = (), *, awaits_muscles: bool = False) -> Robot:
    """Returns what `load_robot` does, and also takes a `Robot`, whose warnings it does not repeat.

    One that `awaits_muscles` may have their tank or their battery already.
    """
    texts = override_texts(overrides)
    if isinstance(robot, Robot) and not texts:
        return robot
    built, said = build_robot(as_settings(robot, texts)), _notes(robot) if isinstance(robot, Robot) else []
    for key in () if built.valve_names or awaits_muscles else ("tank", "battery"):
        if getattr(built.settings.valves, key):
            problem = "the robot has no muscles or bellows for it to feed; take it away"
            raise built.settings.error(f"valves.{key}", problem)
    for note in _notes(built):
        if note not in said:
            logging.getLogger("bathypod").warning("note: %s", note)
    return built


def as_settings(robot: Robot | str | Path, overrides: Overrides = ()) -> Settings:
    """Returns the settings of a `Robot`, a file or a bundled name, without building a robot."""
    if isinstance(robot, Robot):
        return robot.settings.overridden(overrides)
    return load_settings(robot, overrides)


def _notes(robot: Robot) -> list[str]:
    return [*robot.skeleton.notes, *robot.obstructions(robot.stand)]


def build_robot(settings: Settings) -> Robot:
    """Returns the robot of these settings. It shares with other robots only meshes, and arrays that are read-only."""
    body = _assemble(settings)
    shared = [body.settings, body.hulls, body.stand, body.lie, body.skeleton.bodies, body.skeleton.joints]
    body = deepcopy(
        body, {id(each): each for each in shared + [shape.mesh for shape in body.skeleton.shapes]}
    )
    if settings.bellows and not (settings.urdf or settings.chain):  # A bellows alone stands on a bench.
        settings = settings.model_copy(update={"fixed_base": True})
    return replace(body, settings=settings, hulls=scaled_hulls(body.hulls, settings.water))


def _body_key(settings: Settings) -> tuple[Path, str]:
    text = settings.model_dump_json(exclude=_NOT_OF_THE_BODY, exclude_unset=True, warnings=False)
    holds_air = any(part.holds_air for part in settings.parts.values())
    return settings.source.absolute(), f"{text}{settings.valves.tank}" if holds_air else text


@cached_while_unchanged(32, _body_key)
def _assemble(settings: Settings) -> Robot:
    skeleton = build_skeleton(settings)
    stand = _pose(settings, skeleton, "stand", np.zeros(len(skeleton.joints)))
    muscles = mount_muscles(settings, skeleton, stand)
    for link, reason in skeleton.coupled.items():
        if muscles.names or link in settings.feet:
            raise InputError(f"{settings.source}: {reason}")
    hulls = build_hulls(settings, skeleton, stand)
    parts, (ends, points) = part_lumps(settings, skeleton), muscles.ends
    skeleton = with_point_masses(skeleton, ends.ravel(), points.reshape(-1, 3), muscles.masses.repeat(2) / 2)
    skeleton = with_point_masses(skeleton, parts.bodies, parts.points, parts.masses)
    if density := settings.water.density:
        balls = muscle_hulls(skeleton, muscles, stand, density) if muscles.names else hulls[:0]
        hulls = concatenate(hulls, with_part_volumes(balls, parts))
    return Robot(
        settings,
        skeleton,
        hulls,
        stand,
        _pose(settings, skeleton, "lie", stand),
        _legs(settings, skeleton),
        muscles,
        joint_springs(settings, skeleton),
        build_chains(settings, skeleton, hulls, muscles),
        pin_arms(settings, skeleton),
    )


def build_skeleton(settings: Settings) -> Skeleton:
    """Returns the skeleton, with the file's weighed masses, ballast, stops, and parts that have a shape."""
    if settings.chain:
        path, urdf = settings.source, planar_urdf(settings, settings.chain)
    elif settings.bellows and not settings.urdf:
        path, urdf = settings.source, _BENCH
    else:
        path = urdf_path(settings)
        urdf = read_urdf(path, settings.xacro_args)
    skeleton = parse_skeleton(urdf, str(path), settings.axes)
    weighed = weighed_urdf(settings, skeleton)
    if weighed == skeleton.urdf:
        return skeleton
    found = {key: getattr(skeleton, key) for key in ("declared", "coupled", "notes")}
    return replace(parse_skeleton(weighed, str(path)), **found)


def urdf_path(settings: Settings) -> Path:
    """Returns the user's URDF, or else the bundled one of that name."""
    if settings.urdf is None:
        raise settings.error("urdf", "is missing; name the robot's URDF or xacro file")
    beside = settings.source.parent / Path(settings.urdf).expanduser()
    for path in (beside, bundled_folder("urdf") / f"{settings.urdf}.urdf.xacro"):
        depend_on(path.absolute())
        if path.is_file():
            return path
    raise settings.error("urdf", f"there is no file {beside}")


def _pose(settings: Settings, skeleton: Skeleton, key: str, others: Array) -> Array:
    """Returns the angles that the file gives under `key`, and for the `others` the nearest within their limits."""
    lower, upper = skeleton.joints["lower"], skeleton.joints["upper"]
    angles = np.clip(others, lower, upper)
    for name, angle in getattr(settings, key).items():
        joint = find_joint(settings, skeleton, f"{key}.{name}", name)
        if not lower[joint] <= angle <= upper[joint]:
            limits = f"{lower[joint]:g} to {upper[joint]:g}"
            raise settings.error(f"{key}.{name}", f"{angle:g} is outside the joint's limits, {limits}")
        angles[joint] = angle
    angles.flags.writeable = False
    return angles


def _legs(settings: Settings, skeleton: Skeleton) -> tuple[Leg, ...]:
    legs: list[Leg] = []
    for index, foot in enumerate(settings.feet):
        if find_link(settings, skeleton, f"feet.{index}", foot).body == 0:
            raise settings.error(f"feet.{index}", f"no joint moves '{foot}'")
        legs.append(leg_to(skeleton, foot))
        if any(other.body == legs[-1].body for other in legs[:-1]):
            raise settings.error(f"feet.{index}", f"'{foot}' is on a leg that already has a foot")
    return tuple(legs)
