"""A robot's shapes as the water meets them."""

import numpy as np

from bathypod.base.records import Array, Records, concatenate, zeros
from bathypod.robot.kinematics import body_frames
from bathypod.robot.names import find_link
from bathypod.robot.skeleton import Skeleton
from bathypod.settings.model import Settings
from bathypod.settings.world import UNITS, LinkSettings
from bathypod.water.hull import Declared, Hull, apply_declared, displacement, link_hulls
from bathypod.water.shapes import exposed_parts

_UNMEASURED = LinkSettings()
_OF_MASS = {"ballast", "dry_mass"}
"""The keys of a link that say nothing of the water."""


def build_hulls(settings: Settings, skeleton: Skeleton, stand: Array) -> Records[Hull]:
    """One for each of the skeleton's shapes, and then for each link that its tags declare, in its body's frame.

    Overlap is that of the standing pose.
    """
    on_link: dict[str, list[int]] = {}
    for index, shape in enumerate(skeleton.shapes):
        on_link.setdefault(shape.link, []).append(index)
    for name, link in settings.links.items():
        find_link(settings, skeleton, f"links.{name}", name)
        unshaped = _OF_MASS | ({"volume"} if name in skeleton.declared else set())
        if name not in on_link and link.model_fields_set - unshaped:
            raise settings.error(f"links.{name}", "the link has no collision shape for the water to act on")

    frames = body_frames(skeleton.bodies, stand)
    bodies = [skeleton.links[shape.link].body for shape in skeleton.shapes]
    in_body = [skeleton.in_body(shape) for shape in skeleton.shapes]
    placed = [
        shape.moved(frame["rotation"], frame["position"])
        for shape, frame in zip(in_body, frames[bodies], strict=True)
    ]
    in_flow = exposed_parts(placed)

    # A link that was measured displaces just that. It may be flooded, so what lies within it counts in full.
    links = {name: settings.links.get(name, _UNMEASURED) for name in skeleton.links}
    measured = [
        name
        for name in on_link
        if displacement(skeleton.declared.get(name, Declared()), links[name], settings.water) is not None
    ]
    displacing = dict(enumerate(in_flow))
    if measured:
        others = [index for index, shape in enumerate(placed) if shape.link not in measured]
        for group in (others, *(on_link[name] for name in measured)):
            displacing |= zip(group, exposed_parts([placed[index] for index in group]), strict=True)

    hulls = zeros(Hull, len(placed))
    for name, group in on_link.items():
        hulls[group] = link_hulls(
            [skeleton.shapes[index] for index in group],
            links[name],
            settings.water,
            [in_flow[index] for index in group],
            [displacing[index] for index in group],
        )
    for hull, shape, body in zip(hulls, in_body, bodies, strict=True):
        hull["body"], hull["rotation"], hull["position"] = body, shape.rotation, shape.position
    in_six = {
        name: Declared()
        for name, link in links.items()
        if any(len(link.published(key)) == 6 for key in UNITS)
    }
    for name, declared in (in_six | dict(skeleton.declared)).items():
        merged = [
            name,
            *(other for other in declared.fixed_links if not links[other].model_fields_set - _OF_MASS),
        ]
        group, frame = [index for each in merged for index in on_link.get(each, [])], skeleton.links[name]
        own, to_link = hulls[group], (frame.rotation.T, -frame.position @ frame.rotation)
        extra = apply_declared(
            declared, [in_body[index].moved(*to_link) for index in group], own, links[name], settings.water
        )
        extra["body"], extra["rotation"] = frame.body, frame.rotation
        extra["position"] = frame.in_body(declared.origin)
        hulls[group] = own
        hulls = concatenate(hulls, extra)
    hulls.flags.writeable = False
    return hulls


def buoyancy_centres(hulls: Records[Hull]) -> Array:
    """Where each hull's buoyancy acts when it is wholly under, in its body's frame."""
    return hulls["position"] + np.einsum("nij,nj->ni", hulls["rotation"], hulls["core_centre"])
