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
    """A set of joints that are judged together while all others are held, with what acts on them."""

    name: str
    joint_names: tuple[str, ...]
    joints: Indices
    columns: Indices
    """For each of the robot's joints, its place in this chain, or -1."""
    moves: Mask
    """Whether each of its joints moves each body, with shape (bodies, joints)."""
    muscles: Indices
    """The muscles that cross one of its joints."""
    spans: Records[MuscleSpan]
    channels: Indices
    """The channels that feed its muscles."""
    weights: Records[PointLoad]
    """The weight and the buoyancy, wholly under water, of all that its joints move."""
    loads: Records[PointLoad]
    """What the file adds at a foot or a tip."""


def joint_springs(settings: Settings, skeleton: Skeleton) -> Records[Spring]:
    """Returns the spring in each joint."""
    springs = zeros(Spring, len(skeleton.joints))
    springs["stiffness"] = settings.chain.joint_stiffness if settings.chain else 0.0
    for name, spring in settings.springs.items():
        springs[find_joint(settings, skeleton, f"springs.{name}", name)] = spring.stiffness, spring.rest_angle
    return springs


def build_chains(
    settings: Settings, skeleton: Skeleton, hulls: Records[Hull], muscles: Musculature
) -> dict[str, Chain]:
    """Returns the chains that a file names; or if it names none and has muscles or a `chain`, one of all joints."""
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
    """Returns the chain of these joints, which keeps those of the `weights` that they move."""
    columns = np.full(len(skeleton.joints), -1)
    columns[joints] = range(len(joints))
    moves = np.zeros((len(skeleton.bodies), len(joints)), bool)
    for body, parent in enumerate(skeleton.bodies["parent"][1:], start=1):
        moves[body] = moves[parent] | np.equal(joints, body - 1)
    own, spans, rows = [], [], len(joints)
    for index, crossed in enumerate(muscles.crossed):
        if places := [place for place in columns[crossed].tolist() if place >= 0]:
            own.append(index)
            spans.append((min(places), max(places) + 1, rows - min(places)))
            rows += max(places) + 1 - min(places)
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
    """Returns the weight of each body and the buoyancy of each hull, wholly under water."""
    gravity, density = settings.gravity, settings.water.density
    rows = [(i, body["centre"], ZERO, -gravity * body["mass"]) for i, body in enumerate(skeleton.bodies)]
    rows += [
        (hull["body"], centre, ZERO, gravity * density * hull["displacement"])
        for hull, centre in zip(hulls, buoyancy_centres(hulls), strict=True)
    ]
    weights = from_rows(PointLoad, rows)
    return weights[weights["lift"] != 0]
