"""How long and how far a tank lasts. The robot grows lighter as it empties, and then walks otherwise or not at all."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from bathypod.air import DENSITY
from bathypod.robot.description import Robot
from bathypod.robot.valves import usable_air

_SLIGHT = 0.03
"""A share of its wet weight that it can lose and walk as before."""
_MOST_CHANGE = 1.5
"""Between a full tank and an empty one. Past it, the mean of the two may be 10 % from that of the whole way."""
_MOST_DESCENT = 15.0
"""Metres. Each adds about 1 % to the air that it takes."""


class Pace(NamedTuple):
    """Of one steady run, in normal volumes."""

    flow: float
    speed: float
    """0 if it was not told to go ahead or back."""
    spent: float
    """The air that standing up took, over that flow."""
    used: float
    """All the air of the run."""
    problems: list[str]


class Endurance(NamedTuple):
    time: float | None = None
    distance: float | None = None
    problem: str | None = None
    """Why both are withheld."""


def find_endurance(
    robot: Robot, full: Pace, goes_straight: bool, repeat_with: Callable[[Robot], Pace | None]
) -> Endurance:
    """From the run with a `full` tank, and the same run repeated with a robot that is as light as it will become."""
    air, paces = usable_air(robot), [full]
    weight = robot.settings.gravity * DENSITY * air
    lighter = f"the tank's air weighs {weight:.3g} N and the robot {robot.wet_weight:.3g} N in water"
    if weight >= robot.wet_weight:
        return _withheld(f"{lighter}, so it will float first; add ballast, or take a smaller tank")
    if DENSITY * air >= robot.skeleton.bodies["mass"][0]:
        return _withheld("the tank's air has more mass than the trunk; put the full tank in the URDF")
    if weight > _SLIGHT * robot.wet_weight:
        empty = repeat_with(_lightened(robot, DENSITY * max(air - full.used, 0.0)))
        if change := _change(full, empty):
            return _withheld(f"{lighter}, and without that air {change}; add ballast")
        paces += [empty] if empty else []
    times = [max(air - max(full.spent, 0.0), 0.0) / pace.flow for pace in paces if pace.flow]
    if not full.speed:
        return Endurance(min(times))
    ahead = sum(time * pace.speed for time, pace in zip(times, paces, strict=True)) / len(paces)
    if goes_straight and (obstacle := _in_the_way(robot, ahead)):
        return _withheld(f"as it walks now it would go {abs(ahead):.0f} m, but {obstacle}")
    return Endurance(sum(times) / len(times), abs(ahead))


def _withheld(cause: str) -> Endurance:
    return Endurance(problem=f"No range or endurance is given: {cause}.")


def _lightened(robot: Robot, mass: float) -> Robot:
    bodies = robot.skeleton.bodies.copy()
    bodies["mass"][0] -= mass
    bodies.flags.writeable = robot.skeleton.bodies.flags.writeable
    return replace(robot, skeleton=replace(robot.skeleton, bodies=bodies))


def _change(full: Pace, empty: Pace | None) -> str | None:
    """How the light robot differs too much for a mean. Standing takes so little air that its ratios are noise."""
    if empty is None:
        return "it falls or is stopped"
    if len(empty.problems) > len(full.problems):
        return f'it goes wrong ("{" ".join(empty.problems)}")'
    if not full.speed:
        return None
    flow, speed = empty.flow / full.flow, empty.speed / full.speed
    if max(flow, speed) < _MOST_CHANGE * min(flow, speed) and 1 / _MOST_CHANGE < flow < _MOST_CHANGE:
        return None
    return f"it makes {speed:.0%} of its speed on {flow:.0%} of its flow"


def _in_the_way(robot: Robot, ahead: float) -> str | None:
    """What ends or changes a straight walk of this length, which is negative for one backward."""
    settings = robot.settings
    rise = ahead * math.sin(settings.seabed.slope)
    if (tether := settings.tether) and math.dist((ahead, 0.0), tether.anchor[:2]) > tether.length:
        return "its tether ends first"
    if rise > settings.start_depth:
        return "the slope reaches the surface first"
    if abs(rise) > _MOST_DESCENT:
        return f"the slope changes its depth by {abs(rise):.0f} m on the way, and its air with that"
    return None
