"""A shape with its coefficients, as the kernels read it."""

from collections.abc import Sequence
from typing import Annotated, TypedDict

import numpy as np

from bathypod.base.records import Array, Array3, Array3x3, Records, zeros
from bathypod.settings.world import LinkSettings, WaterSettings
from bathypod.water.coefficients import coefficients
from bathypod.water.mesh import Bulk
from bathypod.water.shapes import UNIT_VOLUME, Solid, half_extents

# A body that bobs at the surface loses energy to the waves that it makes. This rough size suits the half-sunk
# ball that Kramer et al. measured (Energies 14, 269, 2021). It decides how soon a body settles, not where.
_WAVE_DAMPING = 0.15


class Hull(TypedDict):
    body: int
    kind: int
    soft: bool  # It stands for muscles or for a URDF's tags, and is not drawn.
    declared: (
        bool  # With all of `damping` in place of `drag`. Any other has only the linear part along its axes.
    )
    half: Array3
    rotation: Array3x3  # With position: the shape's frame in its body's.
    position: Array3
    # The core is a primitive of the same kind, which stands for the part that displaces water.
    core_half: Array3
    core_centre: Array3  # In the shape's frame.
    reach: float  # No part of the core is further from the shape's origin.
    volume: float  # Of the core.
    displacement: float  # Of the water.
    swell: float  # What muscles displace on top of that, at the moment.
    drag: Array3  # rho Cd A / 2 along each axis, in kg/m.
    damping: Annotated[Array, 2, 6]  # Linear and quadratic, along each axis and then about each.
    wave_damping: float  # Half submerged, in N s/m for a gravity of 1.
    added_mass: Array3
    added_inertia: Array3


def link_hulls(
    shapes: Sequence[Solid],
    link: LinkSettings,
    water: WaterSettings,
    in_flow: Sequence[Bulk] = (),
    displacing: Sequence[Bulk] = (),
) -> Records[Hull]:
    """The hulls of one link's shapes, in its frame, given the parts that meet the flow and that displace water.

    Those are the whole shapes by default. Drag and added mass go with the share that meets the flow.
    """
    wholes = [shape.bulk for shape in shapes]
    in_flow, displacing = in_flow or wholes, displacing or wholes
    hulls = zeros(Hull, len(shapes))
    for hull, shape, exposed, core in zip(hulls, shapes, in_flow, displacing, strict=True):
        usual, density = coefficients(shape), water.density * (exposed.volume / shape.bulk.volume)
        water_mass = water.added_mass_scale * density * shape.volume
        hull["kind"], hull["half"] = shape.kind, shape.half
        hull["rotation"], hull["position"] = shape.rotation, shape.position
        hull["core_half"], hull["core_centre"] = half_extents(shape.kind, core.spread), core.centre
        hull["volume"], hull["displacement"] = UNIT_VOLUME[shape.kind] * hull["core_half"].prod(), core.volume
        hull["drag"] = (
            water.drag_scale * density / 2 * shape.areas * (link.coefficients("drag") or usual.drag)
        )
        hull["wave_damping"] = water.drag_scale * _WAVE_DAMPING * density * shape.volume ** (5 / 6)
        hull["added_mass"] = water_mass * np.array(link.coefficients("added_mass") or usual.added_mass)
        hull["added_inertia"] = water_mass * shape.gyration * (link.added_inertia or usual.added_inertia)
    if len(given := link.published("drag")) == 3:
        hulls["drag"] = _shared(hulls["drag"], hulls["rotation"], 3, water.drag_scale * np.array(given))
    if len(given := link.published("linear_drag")) == 3:
        areas = np.array([shape.areas for shape in shapes]) * bool(water.density)
        hulls["damping"][:, 0, :3] = _shared(areas, hulls["rotation"], 2, water.drag_scale * np.array(given))
    if len(given := link.published("added_mass")) == 3:
        whole = water.added_mass_scale * np.array(given)
        hulls["added_mass"] = _shared(hulls["added_mass"], hulls["rotation"], 2, whole)
    hulls["reach"] = np.linalg.norm(np.abs(hulls["core_centre"]) + hulls["core_half"], axis=1)
    if link.displacement is not None:
        hulls["displacement"] *= link.displacement / hulls["displacement"].sum()
    return hulls


def _shared(values: Array, rotations: Array, power: int, whole: Array) -> Array:
    """The shapes' `values`, scaled so that they add up to the `whole` along the axes that `rotations` lead to.

    Each counts by this power of its axis's cosine. One round is exact for shapes that lie square to those axes.
    """
    for _ in range(20):
        found = np.einsum("nij,nj->i", np.abs(rotations) ** power, values)
        values = values * np.einsum("nij,i->nj", rotations**2, whole / np.where(found > 0, found, np.inf))
    return values
