"""The drag and added mass of a whole robot, and the settings of its links that add up to them.

A drop or a tow cannot tell one link from another, so all are scaled alike. Linear drag goes to the largest.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bathypod.base.problems import Problem
from bathypod.base.records import Array
from bathypod.base.vectors import ZERO
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import body_frames
from bathypod.settings.world import UNITS, LinkSettings
from bathypod.trials.variants import variant
from bathypod.water.coefficients import coefficients
from bathypod.water.drag import drag
from bathypod.water.hull import link_hulls

KEYS = "drag", "linear_drag", "added_mass"

_ROUNDS = 40


def totals(robot: Robot) -> Array:
    """Return the standing robot's coefficients, by `KEYS` and by the root link's axes."""
    frames, found = body_frames(robot.skeleton.bodies, robot.stand), np.zeros((3, 3))
    for hull in robot.hulls:
        rotation = frames[hull["body"]]["rotation"] @ hull["rotation"]
        for axis, way in enumerate(rotation):
            slow, fast = (-way @ drag(hull, tuple(speed * way), ZERO)[0] for speed in (1.0, 2.0))
            found[:, axis] += fast / 2 - slow, 2 * slow - fast / 2, way**2 @ hull["added_mass"]
    return found.round(12)


@dataclass(frozen=True)
class _Setting:
    """One setting of a link, as it is now."""

    key: str
    values: Array
    unit: str
    """It is empty for coefficients."""
    alignment: Array
    """By the robot's axis and its own: the share in which a change along the one is a change along the other."""
    rest: tuple[Any, ...]

    def written(self, values: Array) -> list[Any]:
        numbers = [float(f"{value:.5g}") for value in values]
        return [*(f"{number:g} {self.unit}" for number in numbers), *self.rest] if self.unit else numbers


def link_changes(robot: Robot, wanted: Array) -> tuple[dict[str, Any], list[Problem]]:
    """Return the changes that give the `wanted` totals, of which NaN stays as it is; and any problems."""
    links = list(dict.fromkeys(shape.link for shape in robot.skeleton.shapes))
    largest = max(robot.skeleton.shapes, key=lambda shape: shape.volume).link
    given, is_fitted = totals(robot), [np.isfinite(row).any() for row in wanted]
    wanted, changes = np.where(np.isfinite(wanted), wanted, given), dict[str, Any]()
    # No link's setting reaches the muscles' share. So less than now is had by scaling all, and the links make up.
    for kind, key in ((0, "drag_scale"), (2, "added_mass_scale")):
        if robot.muscles.names and (least := (wanted[kind] / given[kind]).min()) < 1:
            changes[f"water.{key}"] = float(f"{least * getattr(robot.settings.water, key):.4g}")
    is_fitted[1] |= "water.drag_scale" in changes and given[1].any()
    scale = changes.get("water.drag_scale", robot.settings.water.drag_scale)
    settings = [
        [_setting(robot, link, key) for link in ([largest] if key == "linear_drag" else links) if fitted]
        for key, fitted in zip(KEYS, is_fitted, strict=True)
    ]
    factors, added = np.ones((3, 3)), np.zeros(3)
    for _ in range(_ROUNDS):
        for kind, key in enumerate(KEYS):
            for each in settings[kind]:
                scaled = each.values * ((factors[kind] - 1) @ each.alignment)
                more = added @ each.alignment if key == "linear_drag" else scaled
                changes[each.key] = each.written(np.maximum(each.values + more, 0.0))
        found = totals(variant(robot.settings, changes))
        if np.allclose(found, wanted, rtol=2e-4, atol=1e-6):
            return changes, []
        factors *= wanted / np.maximum(found, 1e-300)
        added += (wanted[1] - found[1]) / scale
    unmet = (
        f"{KEYS[kind]}.{'xyz'[axis]} of {wanted[kind, axis]:.4g}; the file has {found[kind, axis]:.4g}"
        for kind, axis in np.argwhere(~np.isclose(found, wanted, rtol=0.01, atol=1e-3))
    )
    return changes, [
        Problem("unreachable_value", f"No settings of its links give a {each}.") for each in unmet
    ]


def _setting(robot: Robot, name: str, key: str) -> _Setting:
    """Return a setting as coefficients for a link of one shape, unless the file gives it with units."""
    skeleton, link = robot.skeleton, robot.settings.links.get(name, LinkSettings())
    shapes, frame = [shape for shape in skeleton.shapes if shape.link == name], skeleton.links[name]
    rotation = body_frames(skeleton.bodies, robot.stand)[frame.body]["rotation"] @ frame.rotation
    if key == "linear_drag" or link.published(key):
        values, rest = np.array(link.published(key)[:3] or ZERO), (getattr(link, key) or ())[3:]
        return _Setting(f"links.{name}.{key}", values, UNITS[key][0], rotation**2, rest)
    if len(shapes) > 1:
        hulls = link_hulls(shapes, link, robot.settings.water.density)
        values = np.einsum("nij,nj->i", np.abs(hulls["rotation"]) ** (3 if key == "drag" else 2), hulls[key])
        return _Setting(f"links.{name}.{key}", values, UNITS[key][0], rotation**2, ())
    values = np.array(link.coefficients(key) or getattr(coefficients(shapes[0]), key))
    return _Setting(f"links.{name}.{key}", values, "", (rotation @ shapes[0].rotation) ** 2, ())
