"""How much ballast a robot needs to stay on its feet, and where."""

import numpy as np

from bathypod.base.records import Array
from bathypod.importing.balance import balance
from bathypod.importing.draft import Draft
from bathypod.importing.scaling import written
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import body_frames

AFLOAT = 0.01
"""A grip below this is less than a URDF's volume can be trusted to, so the robot may as well float."""
BALLASTED_GRIPS = (0.12, 0.3)


def grip(robot: Robot) -> float:
    """The wet weight, as a share of the dry weight or of the buoyancy, whichever is more."""
    return robot.wet_weight / _gross_weight(robot)


def add_ballast(draft: Draft, wanted_grip: float) -> tuple[Draft, str]:
    """The draft with ballast, and the link that bears it."""
    robot = draft.build()
    goal, mass = wanted_grip * _gross_weight(robot), 0.0
    link, at = _place(robot, goal - robot.wet_weight)
    for _ in range(3):  # Ballast that sticks out displaces water, and so needs a little more.
        mass += (goal - robot.wet_weight) / robot.settings.gravity
        ballast = {"mass": written(mass, "kg"), "at": [written(round(value, 4)) for value in at]}
        draft = draft.adding(links={link: {"ballast": ballast}})
        robot = draft.build()
    return draft, link


def _gross_weight(robot: Robot) -> float:
    return robot.settings.gravity * max(robot.mass, robot.settings.water.density * robot.volume)


def _place(robot: Robot, weight: float) -> tuple[str, Array]:
    """The link, and the point in its frame, for ballast of this wet weight.

    That is low in the trunk's largest shape, and wherever there it best centres the load on the feet.
    """
    skeleton, now = robot.skeleton, balance(robot)
    frames = body_frames(skeleton.bodies, robot.stand)
    shared = set.intersection(*(set(leg.joints) for leg in robot.legs))
    trunk = {0} | {joint + 1 for joint in shared}
    shapes = [shape for shape in skeleton.shapes if skeleton.links[shape.link].body in trunk]
    middle = now.feet.mean(axis=0)
    if shapes:
        shape = max(shapes, key=lambda shape: shape.volume)
        name, frame = shape.link, frames[skeleton.links[shape.link].body]
        low, high = skeleton.in_body(shape).moved(frame["rotation"], frame["position"]).bounds
    else:
        name, frame = skeleton.root_link, frames[0]
        low = high = np.r_[middle[:2], now.centre_of_mass[2]]
    inset = 0.25 * (high - low).min()
    point = np.clip(np.r_[middle[:2] - now.moment / weight, low[2]], low + inset, high - inset)
    link = skeleton.links[name]
    return name, ((point - frame["position"]) @ frame["rotation"] - link.position) @ link.rotation
