"""The sets of joints whose stability is judged, with the springs and the steady forces that act on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from bathypod.base.records import Array3, Indices, Mask, Records, from_rows, zeros
from bathypod.base.vectors import ZERO
from bathypod.robot.hulls import buoyancy_centres
from bathypod.robot.musculature import Musculature
from bathypod.robot.names import find_joint, locate
from bathypod.robot.planar import tip_load
from bathypod.robot.routing import crossed_joints
from bathypod.robot.skeleton import Skeleton
from bathypod.settings.chain import LoadSettings, NamedChain
from bathypod.settings.model import Settings
from bathypod.water.hull import Hull


class Spring(TypedDict):
    stiffness: float
    rest_angle: float


class PointLoad(TypedDict):
    body: int
    position: Array3
    force: Array3  # In the root's frame.
    lift: float  # Against gravity, so a weight is negative.


class MuscleSpan(TypedDict):
    """The columns of a chain from the first that a muscle crosses to the last."""

    first: int
    end: int
    offset: int  # Of its rows in a table that has each muscle's in turn.


@dataclass(frozen=True)
class Chain:
    name: str
    joint_names: tuple[str, ...]
    joints: Indices
    columns: Indices
    """For each of the robot's joints, its place in this chain, or -1."""
    moves: Mask
    """Whether each of its joints moves each body, with shape (bodies, joints)."""
    muscles: Indices
    """Those that cross one of its joints."""
    spans: Records[MuscleSpan]
    channels: Indices
    """Those that feed its muscles."""
    weights: Records[PointLoad]
    """The weight and the buoyancy, wholly under water, of all that its joints move."""
    loads: Records[PointLoad]
    """What the file adds at a foot or a tip."""


def joint_springs(settings: Settings, skeleton: Skeleton) -> Records[Spring]:
    springs = zeros(Spring, len(skeleton.joints))
    springs["stiffness"] = settings.chain.joint_stiffness if settings.chain else 0.0
    for name, spring in settings.springs.items():
        springs[find_joint(settings, skeleton, f"springs.{name}", name)] = spring.stiffness, spring.rest_angle
    return springs


def build_chains(
    settings: Settings, skeleton: Skeleton, hulls: Records[Hull], muscles: Musculature
) -> dict[str, Chain]:
    """The chains that a file names; if it names none and has muscles or a `chain`, one of all its joints."""
    named = settings.chains
    if not named and (settings.chain or muscles.names):
        named = {"chain": NamedChain.model_construct(joints=skeleton.joint_names)}
    weights = weight_loads(settings, skeleton, hulls)
    wet_weight = max(-weights["lift"].sum(), 0.0)
    tips = []
    if settings.chain and any(settings.chain.tip_force):
        tips = [tip_load(settings.chain, skeleton.links["link0"].rotation)]

    def load(key: str, given: LoadSettings) -> tuple[object, ...]:
        lift = given.upward + given.weight_share * wet_weight
        return (*locate(settings, skeleton, key, given), given.force, lift)

    chains = {}
    for name, chain in named.items():
        joints = [find_joint(settings, skeleton, f"chains.{name}.joints", joint) for joint in chain.joints]
        loads = [load(f"chains.{name}.loads.{i}", each) for i, each in enumerate([*chain.loads, *tips])]
        chains[name] = chain_of(name, joints, from_rows(PointLoad, loads), weights, skeleton, muscles)
        if not chains[name].moves[chains[name].loads["body"]].any(axis=1).all():
            raise settings.error(f"chains.{name}.loads", "a load is on a link that the chain does not move")
    return chains


def chain_of(
    name: str,
    joints: Sequence[int],
    loads: Records[PointLoad],
    weights: Records[PointLoad],
    skeleton: Skeleton,
    muscles: Musculature,
) -> Chain:
    """It keeps those of the `weights` that its joints move."""
    columns = np.full(len(skeleton.joints), -1)
    columns[joints] = range(len(joints))
    moves = np.array([np.isin(joints, skeleton.joints_to(body)) for body in range(len(skeleton.bodies))])
    own, spans, rows = [], [], len(joints)
    for index, muscle in enumerate(muscles.records):
        crossed = columns[crossed_joints(muscle, muscles.routes)]
        if len(crossed := crossed[crossed >= 0]):
            own.append(index)
            spans.append((crossed.min(), crossed.max() + 1, rows - crossed.min()))
            rows += np.ptp(crossed) + 1
    return Chain(
        name,
        tuple(skeleton.joint_names[joint] for joint in joints),
        np.array(joints, int),
        columns,
        moves,
        np.array(own, int),
        from_rows(MuscleSpan, spans),
        np.unique(muscles.records["channel"][own]),
        weights[moves[weights["body"]].any(axis=1)],
        loads,
    )


def weight_loads(settings: Settings, skeleton: Skeleton, hulls: Records[Hull]) -> Records[PointLoad]:
    """The weight of each body and the buoyancy of each hull, wholly under water."""
    gravity, density = settings.gravity, settings.water.density
    rows = [(i, body["centre"], ZERO, -gravity * body["mass"]) for i, body in enumerate(skeleton.bodies)]
    rows += [
        (hull["body"], centre, ZERO, gravity * density * hull["displacement"])
        for hull, centre in zip(hulls, buoyancy_centres(hulls), strict=True)
    ]
    weights = from_rows(PointLoad, rows)
    return weights[weights["lift"] != 0]
