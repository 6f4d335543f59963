"""A shape with its coefficients, as the kernels read it."""

from collections.abc import Sequence

import numpy as np

from bathypod.settings.world import LinkSettings, WaterSettings
from bathypod.vectors import Records
from bathypod.water.coefficients import coefficients
from bathypod.water.shapes import Shape

# A body that bobs at the surface loses energy to the waves that it makes. This rough size gives a
# half-submerged ball a tenth of critical damping. It decides how soon a body settles, not where.
_WAVE_DAMPING = 0.2

HULL = np.dtype(
    [
        ("body", np.int64),
        ("kind", np.int64),
        ("half", float, 3),
        ("rotation", float, (3, 3)),  # With position: the shape's frame in its body's.
        ("position", float, 3),
        ("volume", float),  # Of the geometry.
        ("displacement", float),  # Of the water: less than that in a flooded link.
        ("drag", float, 3),  # rho Cd A / 2 along each axis, in kg/m.
        ("wave_damping", float),  # Half submerged, in N s/m for a gravity of 1.
        ("added_mass", float, 3),
        ("added_inertia", float, 3),
    ],
    align=True,
)


def link_hulls(shapes: Sequence[Shape], link: LinkSettings, water: WaterSettings) -> Records:
    """The hulls of one link's shapes, still in the link's frame."""
    hulls = np.zeros(len(shapes), HULL)
    share = 1.0 if link.volume is None else link.volume / sum(shape.volume for shape in shapes)
    for hull, shape in zip(hulls, shapes, strict=True):
        usual = coefficients(shape)
        water_mass = water.added_mass_scale * water.density * shape.volume
        hull["kind"], hull["half"] = shape.kind, shape.half
        hull["rotation"], hull["position"] = shape.rotation, shape.position
        hull["volume"], hull["displacement"] = shape.volume, share * shape.volume
        hull["drag"] = water.drag_scale * water.density / 2 * shape.areas * (link.drag or usual.drag)
        hull["wave_damping"] = water.drag_scale * _WAVE_DAMPING * water.density * shape.volume ** (5 / 6)
        hull["added_mass"] = water_mass * np.array(link.added_mass or usual.added_mass)
        hull["added_inertia"] = water_mass * shape.gyration * (link.added_inertia or usual.added_inertia)
    return hulls
