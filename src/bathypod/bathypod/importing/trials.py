"""Short simulated walks, and the search for a stride that goes well."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bathypod.control.gait.generator import GaitGenerator
from bathypod.errors import ComputationError
from bathypod.importing.scaling import Stride
from bathypod.loop.control_loop import Tick
from bathypod.loop.walk import walk
from bathypod.robot.description import Robot
from bathypod.signals import Velocity
from bathypod.sim.simulator import Simulator
from bathypod.sim.state import ROOT

STRIDES = 20
_MAX_TILT = 0.25
_MAX_VEER = 0.25
"""With the tilt, in radians: more is no steady walk."""
_MAX_TRIALS = 18
_LEAST_GAIN = 0.06
_OVERLOADED = 0.8
_MAX_SURGE = 0.1
"""By which the speeds in the last two quarters of a steady walk differ."""
_MOVES = (
    ("swing", 1.3, 0.85),
    ("tempo", 1.35, 4.0),
    ("lift", 1.4, 0.4),
    ("lift", 0.65, 0.4),
    ("duty", 1.3, 1.5),
    ("tempo", 0.75, 4.0),
    ("swing", 0.75, 0.85),
)
"""What may change, by what factor, and up to what."""


@dataclass(frozen=True)
class Trial:
    merit: float
    """The speed of a steady walk. Otherwise it is negative, and the nearer to zero the steadier."""
    saturated: float = 0.0
    """The share of the time for which some motor was at its effort limit."""

    @property
    def speed(self) -> float:
        return max(self.merit, 0.0)


def try_walk(robot: Robot, speed: float | None = None, duration: float | None = None) -> Trial:
    """At this command, or else at full drive."""
    driven = robot.with_gait(drive=1.0) if speed is None else robot
    duration = duration or STRIDES * GaitGenerator(driven).period
    roots, torques = [], []

    def observe(_: Tick, simulator: Simulator) -> None:
        roots.append(simulator.scene.root.tobytes())
        torques.append(simulator.scene.drives["torque"].copy())

    try:
        result = walk(driven, Velocity(speed or 1.0), duration, [observe])
    except ComputationError:
        return Trial(-math.inf)
    saturated = float((np.abs(torques) >= robot.skeleton.joints["effort"]).any(axis=1).mean())
    if result.speed is None:
        return Trial(-100 * duration / result.duration, saturated)
    root = np.frombuffer(b"".join(roots), ROOT)
    tilt = 2 * math.asin(np.hypot(*root["orientation"][:, :2].T).max()) - abs(robot.settings.seabed.slope)
    third, last = (part.mean() for part in np.array_split(root["velocity"][:, 0], 4)[2:])
    surge = abs(last - third) / max(abs(last), 1e-9)
    unsteadiness = max(tilt / _MAX_TILT, abs(result.heading_change) / _MAX_VEER, min(surge / _MAX_SURGE, 5))
    return Trial(result.speed if unsteadiness < 1 else -unsteadiness, saturated)


def search_stride(trial: Callable[[Stride], Trial], enough: float) -> list[tuple[Stride, Trial]]:
    """Change one thing at a time from the stride that similarity gives, until the speed is `enough`.

    Returns all that were tried, the best first.
    """
    best = Stride()
    tried = {best: trial(best)}
    improved = True
    while improved and (len(tried) == 1 or tried[best].speed or tried[best].saturated < _OVERLOADED):
        improved = False
        for key, factor, most in _MOVES:
            stride = replace(best, **{key: min(factor * getattr(best, key), most)})
            merit = tried[best].merit
            if merit >= enough or len(tried) >= _MAX_TRIALS or stride in tried:
                continue
            tried[stride] = trial(stride)
            if tried[stride].merit > merit * (1 + math.copysign(_LEAST_GAIN, merit)):
                best, improved = stride, True
    return sorted(tried.items(), key=lambda pair: -pair[1].merit)
