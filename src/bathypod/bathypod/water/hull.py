"""A link's shapes with their coefficients, as the kernels read them, and what a URDF declares in their place."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, TypedDict

import numpy as np

from bathypod.base.records import Array, Array3, Array3x3, Records, zeros
from bathypod.settings.world import LinkSettings, WaterSettings
from bathypod.water.coefficients import coefficients
from bathypod.water.mesh import Bulk
from bathypod.water.shapes import BOX, UNIT_VOLUME, Solid, half_extents

# A body that bobs at the surface loses energy to the waves that it makes. This rough size suits the half-sunk
# ball that Kramer et al. measured (Energies 14, 269, 2021). It decides how soon a body settles, not where.
_WAVE_DAMPING = 0.15


class Hull(TypedDict):
    body: int
    kind: int
    soft: bool  # It stands for muscles or for a URDF's tags, and is not drawn.
    declared: bool  # All of `damping` replaces `drag`. Any other has only the linear part along its axes.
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
    density: float,
    in_flow: Sequence[Bulk] = (),
    displacing: Sequence[Bulk] = (),
) -> Records[Hull]:
    """Returns the hulls of one link's shapes in its frame, given the parts that meet the flow and that displace water.

    Those are the whole shapes by default. Drag and added mass go with the share that meets the flow.
    """
    wholes = [shape.bulk for shape in shapes]
    in_flow, displacing = in_flow or wholes, displacing or wholes
    hulls = zeros(Hull, len(shapes))
    for hull, shape, exposed, core in zip(hulls, shapes, in_flow, displacing, strict=True):
        usual, met = coefficients(shape), density * (exposed.volume / shape.bulk.volume)
        water_mass = met * shape.volume
        hull["kind"], hull["half"] = shape.kind, shape.half
        hull["rotation"], hull["position"] = shape.rotation, shape.position
        hull["core_half"], hull["core_centre"] = half_extents(shape.kind, core.spread), core.centre
        hull["volume"], hull["displacement"] = UNIT_VOLUME[shape.kind] * hull["core_half"].prod(), core.volume
        hull["drag"] = met / 2 * shape.areas * (link.coefficients("drag") or usual.drag)
        hull["wave_damping"] = _WAVE_DAMPING * met * shape.volume ** (5 / 6)
        hull["added_mass"] = water_mass * np.array(link.coefficients("added_mass") or usual.added_mass)
        hull["added_inertia"] = water_mass * shape.gyration * (link.added_inertia or usual.added_inertia)
    if len(given := link.published("drag")) == 3:
        hulls["drag"] = _shared(hulls["drag"], hulls["rotation"], 3, given)
    if len(given := link.published("linear_drag")) == 3:
        areas = np.array([shape.areas for shape in shapes]) * bool(density)
        hulls["damping"][:, 0, :3] = _shared(areas, hulls["rotation"], 2, given)
    if len(given := link.published("added_mass")) == 3:
        hulls["added_mass"] = _shared(hulls["added_mass"], hulls["rotation"], 2, given)
    hulls["reach"] = np.linalg.norm(np.abs(hulls["core_centre"]) + hulls["core_half"], axis=1)
    if link.displacement is not None:
        hulls["displacement"] *= link.displacement / hulls["displacement"].sum()
    return hulls


def _shared(values: Array, rotations: Array, power: int, whole: list[float]) -> Array:
    """Returns the shapes' `values`, scaled to add up to the `whole` along the axes that `rotations` lead to.

    Each counts by this power of its axis's cosine. One round is exact for shapes that lie square to those axes.
    """
    for _ in range(20):
        found = np.einsum("nij,nj->i", np.abs(rotations) ** power, values)
        values = values * np.einsum("nij,i->nj", rotations**2, whole / np.where(found > 0, found, np.inf))
    return values


@dataclass
class Declared:
    """What a URDF declares that the water does to a link, in Fossen's terms and in the link's frame.

    None leaves a value to the shapes. Six numbers are for surge, sway, heave, roll, pitch and yaw.
    """

    volume: float | None = None
    neutral_mass: float | None = None
    """It displaces this mass of whatever water it is in."""
    centre: Array | None = None
    added_mass: Array | None = None
    damping: Array | None = None
    """Six linear coefficients, and six quadratic ones."""
    origin: Array = field(default_factory=lambda: np.zeros(3))
    """The point at which the added mass and the damping act."""
    fixed_links: tuple[str, ...] = ()
    """The links that Gazebo merges into this one, and that these values therefore include."""

    @property
    def is_empty(self) -> bool:
        values = self.volume, self.neutral_mass, self.centre, self.added_mass, self.damping
        return all(value is None for value in values)


def apply_declared(
    declared: Declared,
    shapes: Sequence[Solid],
    hulls: Records[Hull],
    link: LinkSettings,
    density: float,
) -> Records[Hull]:
    """Returns one more hull, at the declared origin, which takes over from those of its `shapes` whatever is declared.

    What the robot file gives for the `link` stands above that.
    """
    extra = zeros(Hull)
    hull, volume, displaced = extra[0], displacement(declared, link, density), hulls["displacement"].copy()
    centre = np.zeros(3)
    if displaced.any():
        centres = [s.position + s.rotation @ c for s, c in zip(shapes, hulls["core_centre"], strict=True)]
        centre = np.average(centres, axis=0, weights=displaced)
    if volume is not None or declared.centre is not None:
        hull["displacement"], hulls["displacement"] = displaced.sum() if volume is None else volume, 0.0
    if density:
        _take_resistance(declared, hulls, link, extra)

    # It leaves the water as the box around the link's shapes would.
    half = np.full(3, math.cbrt(volume or 1e-3) / 2)
    if shapes:
        half = np.ptp([shape.bounds for shape in shapes], axis=(0, 1)) / 2
    hull["kind"], hull["soft"], hull["declared"] = BOX, True, True
    hull["half"] = hull["core_half"] = half
    hull["core_centre"] = (centre if declared.centre is None else declared.centre) - declared.origin
    hull["volume"], hull["reach"] = 8 * half.prod(), math.hypot(*(np.abs(hull["core_centre"]) + half))
    return extra


def _take_resistance(
    declared: Declared, hulls: Records[Hull], link: LinkSettings, extra: Records[Hull]
) -> None:
    """Moves the added mass and the damping that are declared or published from `hulls` to the `extra` one."""
    published = link.published("added_mass")
    for key, part in (("added_mass", np.s_[:3]), ("added_inertia", np.s_[3:])):
        if len(published) == 6:
            extra[key], hulls[key] = published[part], 0.0
        elif declared.added_mass is not None and getattr(link, key) is None:
            extra[key], hulls[key] = declared.added_mass[part], 0.0
    if declared.damping is not None and link.drag is None:
        extra["damping"], hulls["drag"] = declared.damping, 0.0
    for row, key in enumerate(("linear_drag", "drag")):
        given = link.published(key)  # Three values have been shared among the shapes.
        extra["damping"][0, row, : len(given)] = given if len(given) == 6 else 0.0
    if len(link.published("drag")) == 6:
        hulls["drag"] = 0.0


def scaled_hulls(hulls: Records[Hull], water: WaterSettings) -> Records[Hull]:
    """Returns a read-only copy with the water's `drag_scale` and `added_mass_scale` applied."""
    hulls = hulls.copy()
    for key in ("drag", "damping", "wave_damping"):
        hulls[key] *= water.drag_scale
    for key in ("added_mass", "added_inertia"):
        hulls[key] *= water.added_mass_scale
    hulls.flags.writeable = False
    return hulls


def displacement(declared: Declared, link: LinkSettings, density: float) -> float | None:
    """Returns the volume that a link displaces as it was measured, or else as it is declared, or else None."""
    if link.displacement is not None:
        return link.displacement
    if declared.neutral_mass is not None and density:
        return declared.neutral_mass / density
    return declared.volume
