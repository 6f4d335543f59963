"""The settings that a search turns, and how far."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bathypod.base.errors import InputError
from bathypod.base.records import Array
from bathypod.control.muscles.chains import GroupControl
from bathypod.control.muscles.controller import MuscleController
from bathypod.robot.chains import Chain
from bathypod.robot.description import Robot
from bathypod.settings.model import Settings
from bathypod.studies.tuning.goal import Objective
from bathypod.trials.variants import value_at


@dataclass(frozen=True)
class Knob:
    """Settings that all take one value, from a range. A range above zero is searched by ratio."""

    keys: tuple[str, ...]
    low: float
    high: float
    start: float

    def value(self, place: float) -> float:
        """Return a value from `low` at 0 to `high` at 1, rounded as the file will have it."""
        if self.low > 0:
            return float(f"{self.low * (self.high / self.low) ** place:.4g}")
        return float(f"{self.low + (self.high - self.low) * place:.4g}")

    @property
    def start_place(self) -> float:
        """The place, from 0 to 1, whose value is the nearest to `start`."""
        scale = math.log if self.low > 0 else float
        start = min(max(self.start, self.low), self.high)
        return (scale(start) - scale(self.low)) / (scale(self.high) - scale(self.low) or 1.0)


def changes_at(knobs: Sequence[Knob], places: Array) -> dict[str, float]:
    """Return the settings that the knobs give at these places."""
    return {key: knob.value(place) for knob, place in zip(knobs, places, strict=True) for key in knob.keys}


def choose_knobs(robot: Robot, goal: Objective, requests: Iterable[str] = ()) -> list[Knob]:
    """Return the usual knobs, with each `KEY=LOW:HIGH` added or put in place of the one for that key."""
    knobs = _usual_knobs(robot, goal)
    for request in requests:
        try:
            asked = _requested_knob(robot.settings, request)
        except InputError as error:
            raise InputError(f"--vary {request}: {error}") from None
        knobs = [knob for knob in knobs if not set(knob.keys) & set(asked.keys)] + [asked]
    return knobs


def _usual_knobs(robot: Robot, goal: Objective) -> list[Knob]:
    """Return ranges that suit any robot, since a pattern's values are shares of its size and its period."""
    gait = robot.settings.gait
    pattern, prefix = gait.pattern(gait.name), f"gait.{gait.name}"
    slowest, fastest = np.clip([pattern.tempo / 2, pattern.tempo * 2.5], 0.2, 5).tolist()
    # A command uses only what it needs of u0, so less saves nothing, and leaves no stride to steer with.
    least_drive = gait.u0 / 2 if goal.speed is None else gait.u0
    return [
        Knob(("gait.u0",), least_drive, min(gait.u0 * 2, 10), gait.u0),
        Knob((f"{prefix}.tempo",), slowest, fastest, pattern.tempo),
        Knob((f"{prefix}.lift",), 0.04, 0.3, pattern.lift),
        Knob((f"{prefix}.duty",), 0.3, 0.8, pattern.duty),
        Knob((f"{prefix}.lag",), -0.1, 0.25, pattern.lag),
        *_stiffness_knobs(robot),
    ]


def _stiffness_knobs(robot: Robot) -> list[Knob]:
    """Return one knob for all the legs that the file makes equally stiff. The floors are the user's to set."""
    in_legs = {joint for leg in robot.legs for joint in leg.joints}
    alike: dict[float, list[str]] = defaultdict(list)
    for chain, control in chain_controls(robot):
        if in_legs.intersection(chain.joints):
            stiffness = max(control.stiffness[list(control.joints).index(chain.joints[0])], control.floor)
            alike[float(f"{stiffness:.3g}")].append(f"controller.chains.{chain.name}.stiffness")
    return [Knob(tuple(keys), stiffness / 5, stiffness * 2, stiffness) for stiffness, keys in alike.items()]


def chain_controls(robot: Robot) -> list[tuple[Chain, GroupControl]]:
    """Return each chain that muscles drive, with the control that knows its floor and its stiffness."""
    groups = MuscleController(robot).groups if robot.muscles.names else []
    return [
        (chain, group)
        for group in groups
        for chain in robot.chains.values()
        if chain.joints[0] in group.joints
    ]


def _requested_knob(settings: Settings, request: str) -> Knob:
    names, _, span = request.partition("=")
    keys, ends = tuple(name.strip() for name in names.split(",")), span.split(":")
    if len(ends) != 2 or not all(keys):
        raise InputError("expected KEY=LOW:HIGH, such as gait.trot.lift=0.1:0.2")
    low, high = (value_at(settings.overridden(changes=dict.fromkeys(keys, end)), keys[0]) for end in ends)
    if not isinstance(low, float) or low > high:
        raise InputError("expected a setting that is a real number, and its lower end first")
    try:
        start = value_at(settings, keys[0])
    except (KeyError, AttributeError):
        start = None
    return Knob(keys, low, high, (low + high) / 2 if start is None else start)
