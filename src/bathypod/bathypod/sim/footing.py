"""How much a standing robot has in hand, against sliding and against tipping. Each is a share, from 1 down to 0."""

import math

from bathypod.compiled import kernel
from bathypod.records import Records
from bathypod.robot.kinematics import Frame, point_on
from bathypod.sim.contact import ContactPoint, GroundContact
from bathypod.vectors import ZERO, Vector, add, add_scaled, cross, matrix, norm, scale, subtract, unrotate


@kernel
def find_reserves(
    contacts: Records[GroundContact], feet: Records[ContactPoint], frames: Records[Frame], friction: float
) -> tuple[float, float]:
    """The share of the friction that is unused; and how far the centre of pressure is inside the feet's outline.

    The second is over how far the middle of the feet is, from whichever side leaves the least.
    """
    pressing, dragging, centre, middle = 0.0, ZERO, ZERO, ZERO
    for contact in contacts:
        x, y, z = contact["impulse"]
        pressing, centre = pressing + z, add_scaled(centre, z, contact["position"])
        dragging = add(dragging, unrotate(matrix(contact["axes"]), (x, y, 0.0)))
    if pressing <= 0:
        return 0.0, 0.0
    for foot in feet:
        middle = add_scaled(middle, 1 / len(feet), _place(foot, frames))
    centre, tipping = scale(1 / pressing, centre), math.inf
    for foot in feet:
        start = _place(foot, frames)
        for other in feet:
            side = subtract(_place(other, frames), start)
            is_edge = norm(side) > 0
            for third in feet:
                is_edge = is_edge and cross(side, subtract(_place(third, frames), start))[2] > -1e-12
            if is_edge:
                inside = cross(side, subtract(centre, start))[2] / cross(side, subtract(middle, start))[2]
                tipping = min(tipping, inside)
    return max(1 - norm(dragging) / (friction * pressing + 1e-300), 0.0), max(tipping, 0.0)


@kernel
def _place(foot: ContactPoint, frames: Records[Frame]) -> Vector:
    return point_on(frames[foot["body"]], foot["centre"])
