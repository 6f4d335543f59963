"""Where a standing robot's weight and buoyancy act, and the ballast that it needs to stay on its feet."""

import math
from dataclasses import dataclass, field

import numpy as np

from bathypod.base.records import Array, Records
from bathypod.importing.draft import Draft
from bathypod.robot.description import Robot
from bathypod.robot.hulls import buoyancy_centres
from bathypod.robot.kinematics import Frame, body_frames, point_on
from bathypod.trials.variants import written

AFLOAT = 0.01
"""A `grip` below this is less than a URDF's volume can be trusted to, so the robot may as well float."""


@dataclass(frozen=True)
class Balance:
    """A robot's weights in the standing pose, wholly under water, and in the root link's frame."""

    mass: float
    volume: float
    wet_weight: float
    centre_of_mass: Array
    centre_of_buoyancy: Array
    trim: tuple[float, float]
    """The roll and pitch at which its centre of buoyancy would be plumb above its centre of mass."""
    load_offset: Array | None
    """The x and y of the wet weight's line from the middle of the feet, unless it floats."""
    moment: Array = field(repr=False)
    """The wet weight times those, which a robot that floats has too."""
    soles: Array = field(repr=False)

    def describe_trim(self) -> str:
        """Say where buoyancy and the wet weight act."""
        x, y, z = self.centre_of_buoyancy - self.centre_of_mass
        roll, pitch = map(math.degrees, self.trim)
        height = f"{1000 * abs(z):.1f} mm {'above' if z >= 0 else 'below'}"
        text = f"buoyancy acts {_offset(x, y)} of the centre of mass, and {height} it"
        if z < 0:
            text += ", so off the ground it tends to turn over"
        elif z > 1e-6:
            text += f", which balances at a roll of {roll:z.1f} and a pitch of {pitch:z.1f} degrees"
        if self.load_offset is not None:
            text += f". The wet weight bears {_offset(*self.load_offset)} of the middle of the feet"
        return text


def _offset(x: float, y: float) -> str:
    x, y = round(1000 * x, 1), round(1000 * y, 1)
    along, across = "ahead" if x >= 0 else "aft", "left" if y >= 0 else "right"
    return f"{abs(x):.1f} mm {along} and {abs(y):.1f} mm {across}"


def balance(robot: Robot) -> Balance:
    """Weigh a robot as it stands."""
    bodies, hulls, settings = robot.skeleton.bodies, robot.hulls, robot.settings
    frames = body_frames(bodies, robot.stand)
    weight = _mean(frames, bodies["centre"], bodies["mass"])
    buoyancy = _mean(frames[hulls["body"]], buoyancy_centres(hulls), hulls["displacement"])
    soles = np.array([point_on(frames[leg.body], leg.centre) for leg in robot.legs])
    soles[:, 2] -= [leg.radius for leg in robot.legs]
    middle, displaced = soles.mean(axis=0), settings.water.density * robot.volume
    moment = settings.gravity * (robot.mass * (weight - middle) - displaced * (buoyancy - middle))[:2]
    x, y, z = buoyancy - weight
    trim = math.atan2(y, z), math.atan2(-x, math.hypot(y, z))
    offset = moment / robot.wet_weight if robot.wet_weight > 0 else None
    return Balance(robot.mass, robot.volume, robot.wet_weight, weight, buoyancy, trim, offset, moment, soles)


def _mean(frames: Records[Frame], points: Array, weights: Array) -> Array:
    return weights @ np.array(list(map(point_on, frames, points))) / (weights.sum() or 1.0)


def grip(robot: Robot) -> float:
    """Return the wet weight, as a share of the dry weight or of the buoyancy, whichever is more."""
    return robot.wet_weight / _gross_weight(robot)


def add_ballast(draft: Draft, wanted_grip: float) -> tuple[Draft, str]:
    """Return the draft with ballast, and the link that bears it."""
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
    """Return the link, and the point in its frame, for ballast of this wet weight.

    That is low in the trunk's largest shape, and wherever there it best centres the load on the feet.
    """
    skeleton, now = robot.skeleton, balance(robot)
    frames = body_frames(skeleton.bodies, robot.stand)
    shared = set.intersection(*(set(leg.joints) for leg in robot.legs))
    trunk = {0} | {joint + 1 for joint in shared}
    shapes = [shape for shape in skeleton.shapes if skeleton.links[shape.link].body in trunk]
    middle = now.soles.mean(axis=0)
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
