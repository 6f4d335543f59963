"""What `bathypod bellows` says, to people and as JSON."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bathypod.bellows.actuator import Actuator
from bathypod.bellows.aim import aim
from bathypod.bellows.shape import Shape
from bathypod.bellows.solver import Three, UnstableError, solve
from bathypod.bellows.workspace import Workspace


@dataclass(frozen=True)
class Answer:
    facts: list[tuple[str, str]] = field(default_factory=list)
    values: dict[str, Any] = field(default_factory=dict)
    shape: Shape | None = None

    def __add__(self, other: "Answer") -> "Answer":
        return Answer(self.facts + other.facts, self.values | other.values, self.shape or other.shape)


def pose_answer(actuator: Actuator, pressures: Three, force: Three, moment: Three) -> Answer:
    try:
        return _shape_answer(solve(actuator, pressures, force, moment))
    except UnstableError as error:
        return _unstable_answer(error)


def aim_answer(
    actuator: Actuator, direction: Three, extension: float | None, force: Three, moment: Three
) -> Answer:
    try:
        found = aim(actuator, direction, extension, force, moment)
    except UnstableError as error:
        return _unstable_answer(error) + Answer(values={"reached": False})
    verdict = "reached"
    if not found.reached:
        verdict = f"out of reach; the nearest is below, off by {_angle(found.direction_error)}"
        verdict += "" if extension is None else f" and {1e3 * found.extension_error:+.3f} mm"
    values = {
        "reached": found.reached,
        "direction_error": found.direction_error,
        "extension_error": found.extension_error,
    }
    return Answer([("aim", verdict)], values) + _shape_answer(found.shape)


def workspace_answer(workspace: Workspace) -> Answer:
    bend = np.nanmax(workspace.bends)
    extensions = [np.nanmin(workspace.extensions), np.nanmax(workspace.extensions)]
    corners = [limit(workspace.positions, axis=(0, 1, 2)) for limit in (np.nanmin, np.nanmax)]
    facts = [
        ("greatest bend", _angle(bend)),
        ("extensions", f"{1e3 * extensions[0]:.3f} to {1e3 * extensions[1]:.3f} mm"),
        ("positions", f"from {_listed(corners[0], 1e3, 2)} to {_listed(corners[1], 1e3, 2)} mm"),
    ]
    if workspace.unsolved_fraction:
        facts.append(("no stable shape", f"on {100 * workspace.unsolved_fraction:.1f} % of the boundary"))
    values = {
        "max_bend": bend,
        "extension_range": extensions,
        "position_range": corners,
        "unsolved_fraction": workspace.unsolved_fraction,
    }
    return Answer(facts, {"workspace": values})


def _shape_answer(shape: Shape) -> Answer:
    softest = np.linalg.norm(shape.compliance[:3, :3], 2)
    facts = [
        ("pressures", f"{_listed(shape.pressures, 1e-3, 3)} kPa"),
        ("position", f"{_listed(shape.position, 1e3, 3)} mm"),
        ("roll, pitch, yaw", f"{_listed(shape.rpy, 1, 4)} rad"),
        ("direction", _listed(shape.direction, 1, 4)),
        ("bend", _angle(shape.bend)),
        ("extension", f"{_listed([shape.extension], 1e3, 3)} mm"),
        ("heights", f"{_listed(shape.heights, 1e3, 3)} mm"),
        ("least stiffness", f"{1 / softest:.4g} N/m at the tip"),
    ]
    keys = (
        "pressures position rpy direction bend extension heights iterations load_steps compliance by_pressure"
    )
    return Answer(facts, {"stable": True} | {key: getattr(shape, key) for key in keys.split()}, shape)


def _unstable_answer(error: UnstableError) -> Answer:
    return Answer([("no pose", str(error))], {"stable": False, "critical_load_fraction": error.fraction})


def _listed(values: Three, factor: float, decimals: int) -> str:
    return ", ".join(f"{factor * value:z.{decimals}f}" for value in values)


def _angle(radians: float) -> str:
    return f"{radians:.4f} rad ({math.degrees(radians):.2f}°)"
