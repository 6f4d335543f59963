"""The sets of joints whose stability is judged, with the springs and the steady forces that act on them."""

from dataclasses import dataclass

import numpy as np

from bathypod.robot.hulls import buoyancy_centres
from bathypod.robot.musculature import Musculature
from bathypod.robot.names import find_joint, locate
from bathypod.robot.planar import tip_load
from bathypod.robot.routing import crossed_joints
from bathypod.robot.skeleton import Skeleton
from bathypod.settings.chain import LoadSettings, NamedChain
from bathypod.settings.model import Settings
from bathypod.vectors import ZERO, Indices, Mask, Records

SPRING = np.dtype([("stiffness", float), ("rest_angle", float)])
LOAD = np.dtype(
    [
        ("body", np.int64),
        ("position", float, 3),
        ("force", float, 3),  # In the root's frame.
        ("lift", float),  # Against gravity, so a weight is negative.
    ]
)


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
    weights: Records
    """The weight and the buoyancy, wholly under water, of all that its joints move."""
    loads: Records
    """What the file adds at a foot or a tip."""


def joint_springs(settings: Settings, skeleton: Skeleton) -> Records:
    springs = np.zeros(len(skeleton.joints), SPRING)
    springs["stiffness"] = settings.chain.joint_stiffness if settings.chain else 0.0
    for name, spring in settings.springs.items():
        springs[find_joint(settings, skeleton, f"springs.{name}", name)] = spring.stiffness, spring.rest_angle
    return springs


def build_chains(
    settings: Settings, skeleton: Skeleton, hulls: Records, muscles: Musculature
) -> dict[str, Chain]:
    """The chains that a file names; if it names none and has muscles or a `chain`, one of all its joints."""
    named = settings.chains
    if not named and (settings.chain or muscles.names):
        named = {"chain": NamedChain.model_construct(joints=skeleton.joint_names)}
    weights = _weights(settings, skeleton, hulls)
    wet_weight = max(-weights["lift"].sum(), 0.0)
    tips = []
    if settings.chain and any(settings.chain.tip_force):
        tips = [tip_load(settings.chain, skeleton.links["link0"].rotation)]

    def load(key: str, given: LoadSettings) -> tuple[object, ...]:
        lift = given.upward + given.weight_share * wet_weight
        return (*locate(settings, skeleton, key, given), given.force, lift)

    chains = {}
    for name, chain in named.items():
        joints = np.array([find_joint(settings, skeleton, f"chains.{name}.joints", j) for j in chain.joints])
        columns = np.full(len(skeleton.joints), -1)
        columns[joints] = range(len(joints))
        moves = np.array([np.isin(joints, skeleton.joints_to(body)) for body in range(len(skeleton.bodies))])
        moved = moves.sum(axis=1) > 0
        crossing = [(columns[crossed_joints(each, muscles.routes)] >= 0).any() for each in muscles.records]
        loads = [load(f"chains.{name}.loads.{i}", each) for i, each in enumerate([*chain.loads, *tips])]
        records = np.array(loads, LOAD)
        if not moved[records["body"]].all():
            raise settings.error(f"chains.{name}.loads", "a load is on a link that the chain does not move")
        carried = weights[moved[weights["body"]]]
        chains[name] = Chain(
            name, chain.joints, joints, columns, moves, np.flatnonzero(crossing), carried, records
        )
    return chains


def _weights(settings: Settings, skeleton: Skeleton, hulls: Records) -> Records:
    gravity, density = settings.gravity, settings.water.density
    rows = [(i, body["centre"], ZERO, -gravity * body["mass"]) for i, body in enumerate(skeleton.bodies)]
    rows += [
        (hull["body"], centre, ZERO, gravity * density * hull["displacement"])
        for hull, centre in zip(hulls, buoyancy_centres(hulls), strict=True)
    ]
    weights = np.array(rows, LOAD)
    return weights[weights["lift"] != 0]
