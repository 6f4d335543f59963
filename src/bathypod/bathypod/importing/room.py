"""Whether a standing pose leaves a robot room to step."""

import math

import numpy as np

from bathypod.base.errors import InputError
from bathypod.base.records import Array, Records
from bathypod.control.gait.leg_tables import leg_tables, look_up
from bathypod.importing.balance import balance
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import body_frames, point_on
from bathypod.sea.model import build_sea
from bathypod.settings.model import Settings
from bathypod.sim.contact import ContactPoint, contact_points, ground_depths

# All as shares of the hips' height.
_SWEEP, _LIFT = 0.2, 0.15
_LEVEL = 0.01
_CLEARANCE = 0.08


def lack_of_room(robot: Robot, share: float = 1.0) -> str | None:
    """What is wrong with the robot's standing pose, if anything, for this share of the usual step."""
    try:
        tables = leg_tables(robot)
    except InputError as error:
        return str(error).split(": ")[-1].split(";")[0]
    soles, height = balance(robot).feet[:, 2], tables.height
    if np.ptp(soles) > _LEVEL * height:
        return "the feet are not level"

    bodies = robot.skeleton.bodies
    standing = body_frames(bodies, robot.stand)
    for name, leg, table in zip(tables.feet, tables.legs, tables.angles, strict=True):
        body = leg["joints"][leg["count"] - 1] + 1
        for sweep, lift in ((_SWEEP, 0.0), (-_SWEEP, 0.0), (0.0, _LIFT)):
            angles = robot.stand.copy()
            look_up(leg, table, (share * sweep, 0.0, share * lift), angles)
            foot = point_on(body_frames(bodies, angles)[body], leg["foot"])
            moved = np.subtract(foot, point_on(standing[body], leg["foot"])) / height
            if math.hypot(moved[0] - share * sweep, moved[2] - share * lift) > 0.03 * share:
                return f"'{name}' cannot reach far enough {'up' if lift else 'forward and back'}"

    if (
        depths_below(robot, contact_points(robot)[len(robot.legs) :], robot.stand) + soles.mean()
        > -share * _CLEARANCE * height
    ).any():
        return "more than the feet would touch the ground"
    return None


def depths_below(robot: Robot, points: Records[ContactPoint], angles: Array) -> Array:
    """How far below the root link each of these points of contact is."""
    return ground_depths(build_sea(Settings()), body_frames(robot.skeleton.bodies, angles), points)
