"""Reads the options of `bathypod stability` that need the robot."""

import math
from dataclasses import replace

from bathypod.base.errors import InputError, suggest
from bathypod.base.records import Array
from bathypod.base.vectors import dot
from bathypod.cli.options import parse_list
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import point_on
from bathypod.stability.statics import Statics
from bathypod.stability.tolerance import Tolerances


def read_pressures(robot: Robot, assignments: list[str]) -> Array:
    return robot.muscles.pressures_with(read_named_pressures(robot, assignments))


def read_named_pressures(robot: Robot, assignments: list[str]) -> list[tuple[str, float]]:
    changes = []
    for assignment in assignments:
        name, equals, value = assignment.rpartition("=")
        if not equals:
            raise InputError(f"--pressure {assignment}: expected NAME=PRESSURE, such as tri=0.4MPa")
        if "," in value:
            raise InputError(f"--pressure {assignment}: give one pressure, written with a decimal point")
        changes.append((name.strip(), parse_list(value, "Pa", f"--pressure {assignment}")[0]))
    try:
        robot.muscles.pressures_with(changes)
    except InputError as error:
        raise InputError(f"--pressure: {error}") from None
    return changes


def read_tolerances(pressure: str | None, force: float) -> Tolerances | None:
    if pressure is None and not force:
        return None
    text = pressure or "0"
    relative = text.strip().endswith("%")
    (spread,) = parse_list(text, "" if relative else "Pa", "--pressure-tolerance", 1)
    if not 0 <= spread <= (1 if relative else 1e8):
        raise InputError("--pressure-tolerance must be a pressure of zero or more, or up to 100 %")
    if not 0 <= force <= 1:
        raise InputError("--force-tolerance must be from 0 to 100 %; write it as '10 %' or 0.1")
    return Tolerances(0.0 if relative else spread, spread if relative else 0.0, force)


def read_chains(
    robot: Robot, name: str | None, angles: str | None, up: str, friction: float | None
) -> list[Statics]:
    """The named chain, or else all of them, at the given angles or those of the standing pose."""
    if not robot.chains:
        raise robot.settings.error("muscles", "there are none, and no 'chain' or 'chains' to judge")
    if name is not None and name not in robot.chains:
        raise InputError(f"--chain: the file has no chain '{name}'; {suggest(name, robot.chains)}")
    chains = [robot.chains[name]] if name else list(robot.chains.values())
    x, y, z = parse_list(up, "", "--up", 3)
    if not (size := math.hypot(x, y, z)):
        raise InputError("--up needs a direction")
    if friction is not None:
        joints = robot.skeleton.joints.copy()
        joints["friction"] = friction
        robot = replace(robot, skeleton=replace(robot.skeleton, joints=joints))

    posture = robot.stand.copy()
    if angles is not None:
        if len(chains) > 1:
            raise InputError(f"--angles needs --chain; choose from {', '.join(robot.chains)}")
        posture[chains[0].joints] = parse_list(angles, "rad", "--angles", len(chains[0].joints))
    for joint_name, angle, joint in zip(robot.joint_names, posture, robot.skeleton.joints, strict=True):
        if not joint["lower"] - 1e-9 <= angle <= joint["upper"] + 1e-9:
            raise InputError(
                f"--angles: '{joint_name}' moves from {joint['lower']:.4g} to {joint['upper']:.4g}, "
                f"not to {angle:.4g}; a bare angle is in radians"
            )
    posed = [Statics(robot, chain, posture, (x / size, y / size, z / size)) for chain in chains]
    _check_submerged(posed[0])
    return posed


def _check_submerged(statics: Statics) -> None:
    """Buoyancy is counted in full, and a bolted robot has its root at z = 0."""
    settings, hulls = statics.robot.settings, statics.robot.hulls
    if settings.fixed_base and settings.water.density and settings.gravity:
        centres = [point_on(statics.frames[hull["body"]], hull["position"]) for hull in hulls]
        if (top := max((dot(centre, statics.up) for centre in centres), default=0.0)) > settings.water.depth:
            problem = (
                f"a link at {top:.3g} m is out of the water, but a chain is judged wholly in or out of it"
            )
            raise settings.error("water.depth", f"{problem}; deepen it, or set water.density to 0")
