"""Mends the inertias that no body can have, where that can be done without changing the answer much."""

import math
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

import numpy as np
import pinocchio as pin

from bathypod.base.errors import InputError
from bathypod.base.records import Array
from bathypod.robot.urdf.elements import (
    blaming,
    inertia_of,
    listed,
    mass_of,
    origin_of,
    set_inertial,
)
from bathypod.water.shapes import Solid

_ROUNDING, _SMALL = 0.005, 0.3
"""Errors, as shares of the link's largest moment: one that is not worth a note, and one that is mended."""
_NEGLIGIBLE = 1e-3
"""An inertia that hardly counts, as a share of the robot's mass times its size squared."""
_PLACEHOLDER, _LEAST_PLACEHOLDER = 2.0, 1.0
"""A radius of gyration over this many times the robot's size, and this many metres, was never measured."""

_REPLACED = "the inertia is absurd ({}), and was REPLACED by that of the link's shapes, evenly filled"
_KEPT = "the inertia ({}) is too large for a robot of this size, but was kept; check it"
_NEAREST = "no body has this inertia (off by {} of its largest moment), so the nearest possible is used"


def mend_inertias(robot: Element, shapes: Sequence[Solid], size: float) -> list[str]:
    """Mends a robot that is `size` across. Returns notes that name the links, and the worst figure."""
    negligible = _NEGLIGIBLE * mass_of(robot.findall("link")) * size**2
    found: dict[str, list[tuple[float, str, Element]]] = {}
    for link in robot.findall("link[inertial]"):
        with blaming(link):
            for note, rank, figure in _mend(link, shapes, size, negligible):
                found.setdefault(note, []).append((rank, figure, link))
    return [
        f"{listed([link for *_, link in rows])}: "
        + note.format(("up to " if len(rows) > 1 else "") + max(row[:2] for row in rows)[1])
        for note, rows in found.items()
    ]


def _mend(
    link: Element, shapes: Sequence[Solid], size: float, negligible: float
) -> Iterator[tuple[str, float, str]]:
    """Yields each note, how bad the link's case is, and its figure."""
    inertial = link.findall("inertial")[0]
    mass, inertia = mass_of([link]), inertia_of(inertial)
    moments, axes = np.linalg.eigh(inertia)
    most, nearest = np.abs(moments).max(), _nearest_possible(moments)
    error = 3 * np.abs(nearest - moments).max()  # How far one moment is past the sum of the others.
    is_filler = not np.ptp(inertia)  # Six equal numbers, as is the custom in a dummy link.
    if error > max(_SMALL * most, negligible) and not is_filler:
        raise InputError(
            "no body has the principal inertias {:.3g}, {:.3g} and {:.3g}: ".format(*moments)
            + "each must be positive, and at most the sum of the other two"
        )
    if shapes and most > max(mass * size**2, negligible):
        figure = f"{most:.4g} kg m^2 on " + (f"{mass:.3g} kg" if mass >= 1 else f"{1000 * mass:.3g} g")
        is_absurd = most > mass * max(_PLACEHOLDER * size, _LEAST_PLACEHOLDER) ** 2
        yield _REPLACED if is_absurd else _KEPT, -mass / most, figure
        if is_absurd:
            own = [shape for shape in shapes if shape.link == link.get("name")]
            rotation, _ = origin_of(inertial)
            set_inertial(link, mass, mass * rotation.T @ _gyration(own, mass) @ rotation)
            return
    if error > 0:
        set_inertial(link, mass, axes * nearest @ axes.T)
    if error > _ROUNDING * most and not is_filler:
        yield _NEAREST, error / most, f"{min(error / most, 1):.0%}"


def _nearest_possible(moments: Array) -> Array:
    """Returns the possible moments that are nearest to ascending principal ones: a flat body's, or a thin rod's."""
    least, middle, most = moments
    excess = max(most - least - middle, 0.0) / 3
    if least + excess >= 0:
        return moments + excess * np.array([1, 1, -1])
    return max(middle + most, 0.0) / 2 * np.array([0, 1, 1])


def _gyration(shapes: Sequence[Solid], mass: float) -> Array:
    """Returns the inertia per kg of evenly filled shapes about their centre, or with none, of a ball of water."""
    if not shapes:
        return 0.4 * math.cbrt(3 * mass / (4000 * math.pi)) ** 2 * np.eye(3)
    filled = pin.Inertia.Zero()
    for shape in shapes:
        bulk = shape.bulk
        own = pin.Inertia(bulk.volume, bulk.centre, bulk.volume * np.diag(bulk.spread.sum() - bulk.spread))
        filled += pin.SE3(shape.rotation, shape.position) * own
    return filled.inertia / filled.mass
