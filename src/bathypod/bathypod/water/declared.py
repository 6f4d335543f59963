"""A link whose URDF declares what the water does to it, in Fossen's terms, in place of its shapes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bathypod.base.records import Array, Records, zeros
from bathypod.settings.world import LinkSettings, WaterSettings
from bathypod.water.hull import Hull
from bathypod.water.shapes import BOX, Solid


@dataclass
class Declared:
    """In the link's frame. None leaves it to the shapes.

    Six numbers are for surge, sway, heave, roll, pitch and yaw.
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
    water: WaterSettings,
) -> Records[Hull]:
    """One more hull, at the declared origin, which takes over from those of its `shapes` whatever is declared.

    What the robot file gives for the `link` stands above that.
    """
    extra = zeros(Hull)
    hull, is_wet = extra[0], water.density > 0
    volume, displaced = displacement(declared, link, water), hulls["displacement"].copy()
    centre = np.zeros(3)
    if displaced.any():
        centres = [
            shape.position + shape.rotation @ c for shape, c in zip(shapes, hulls["core_centre"], strict=True)
        ]
        centre = np.average(centres, axis=0, weights=displaced)
    if volume is not None or declared.centre is not None:
        hull["displacement"], hulls["displacement"] = displaced.sum() if volume is None else volume, 0.0
    if declared.added_mass is not None:
        added = np.split(is_wet * water.added_mass_scale * declared.added_mass, 2)
        for key, values in zip(("added_mass", "added_inertia"), added, strict=True):
            if getattr(link, key) is None:
                extra[key], hulls[key] = values, 0.0
    if declared.damping is not None and link.drag is None:
        hull["damping"], hulls["drag"] = is_wet * water.drag_scale * declared.damping, 0.0
    if len(given := link.published("added_mass")) == 6:
        extra["added_mass"], extra["added_inertia"] = np.split(
            is_wet * water.added_mass_scale * np.array(given), 2
        )
        hulls["added_mass"] = hulls["added_inertia"] = 0.0
    for row, key in enumerate(("linear_drag", "drag")):
        if given := link.published(key):
            hull["damping"][row, : len(given)] = (
                is_wet * water.drag_scale * np.array(given) * (len(given) == 6)
            )
    if len(link.published("drag")) == 6:
        hulls["drag"] = 0.0

    # It leaves the water as the box around the link's shapes would.
    half = np.full(3, math.cbrt(volume or 1e-3) / 2)
    if shapes:
        half = np.ptp([shape.bounds for shape in shapes], axis=(0, 1)) / 2
    hull["kind"], hull["soft"], hull["declared"] = BOX, True, True
    hull["half"] = hull["core_half"] = half
    hull["core_centre"] = (centre if declared.centre is None else declared.centre) - declared.origin
    hull["volume"], hull["reach"] = 8 * half.prod(), math.hypot(*(np.abs(hull["core_centre"]) + half))
    return extra


def displacement(declared: Declared, link: LinkSettings, water: WaterSettings) -> float | None:
    """As measured, or else as declared."""
    if link.displacement is not None:
        return link.displacement
    if declared.neutral_mass is not None and water.density:
        return declared.neutral_mass / water.density
    return declared.volume
