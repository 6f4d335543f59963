"""Measures the commands that a robot can follow in a gait, by walking it."""

import math
from collections.abc import Callable, Container, Mapping
from functools import cache
from typing import Any

import numpy as np

from bathypod.base.errors import ComputationError
from bathypod.base.records import Array
from bathypod.control.gait.generator import GaitGenerator
from bathypod.devices.signals import Velocity
from bathypod.experiments.walk import WalkResult, walk
from bathypod.robot.description import Robot
from bathypod.settings.gait import Envelope, GaitName
from bathypod.settings.model import Settings
from bathypod.settings.overrides import ABSENT

TOLERANCE = 0.15
"""Of any command inside the envelope, as `miss` has it."""
USUAL_WALKS = 40

_MEASURED_TOLERANCES = 0.1, 0.135
"""The second only for a robot that the first would leave unable to walk or to turn."""
_SLOW = 0.1
"""m/s. A robot that would be refused even so is allowed the error of this speed at any that is less: it `creeps`."""
CREEPS = "it follows slow commands only to within 15 mm/s"
_MOST_TILT = 0.25
_SMALL = 0.2
"""A command under this share of its limit is allowed the error of one that is not."""
_STRIDES, _LEAST_TIME = 24, 12.0
_RESERVE, _SHRINK, _LEAST_SHARE = 0.92, 0.85, 0.25
_TRIALS = (
    *((1, 0, 0), (0.5, 0, 0), (0.2, 0, 0), (-1, 0, 0), (-0.3, 0, 0)),
    *((0, 1, 0), (0, -1, 0), (0, 0.3, 0), (0.5, 0.5, 0), (-0.5, -0.5, 0)),
    *((0, 0, 1), (0, 0, -1), (0, 0, 0.3), (0.2, 0, -0.8), (0.5, 0, 0.5), (0.8, 0, -0.2)),
    *((-0.25, 0, -0.75), (-0.6, 0, 0.4)),
    *((0, 0.5, 0.5), (0, 0.5, -0.5), (0.34, -0.33, 0.33)),
)  # fmt: skip
"""Forward, sideways and turn, as shares of their limits."""


def check_own_gait(settings: Settings) -> None:
    if settings.controller.plugin:
        raise settings.error(
            "controller.plugin", "only our own gait can be calibrated or tuned; try `bathypod sweep`"
        )


def command_at(envelope: Array, forward: float, sideways: float, turn: float) -> Velocity:
    """For these shares of an envelope's limits."""
    ahead, back, across, about = envelope.tolist()
    return Velocity(forward * (ahead if forward > 0 else back), turn * about, sideways * across)


def miss(envelope: Array, command: Velocity, result: WalkResult) -> float:
    """The error in its velocity or in its turning, whichever is worse, as a share of that part of the command."""
    if result.speed is None or result.sideways_speed is None or result.yaw_rate is None:
        return math.inf
    across = result.sideways_speed - command.sideways if envelope[2] else 0.0
    speed = max(math.hypot(command.forward, command.sideways), _SMALL * envelope[0])
    turn = max(abs(command.turn), _SMALL * envelope[3]) if command.turn else math.inf
    return max(
        math.hypot(result.speed - command.forward, across) / speed, abs(result.yaw_rate - command.turn) / turn
    )


def measure_gait(robot: Robot, name: GaitName, on_walk: Callable[[], None] = lambda: None) -> dict[str, Any]:
    """The gait's `envelope` and whether it is `refused`, as its section of a file has them.

    Each limit starts from what the robot makes with its feet at full stride. It shrinks until every trial is met.
    """
    check_own_gait(robot.settings)
    unlimited = Envelope(forward=1e3, backward=1e3, sideways=1e3, turn=1e3)
    pattern = robot.settings.gait.pattern(name).model_copy(update={"envelope": unlimited, "refused": None})
    free = robot.with_gait(name=name, drive=None, max_turn=None, **{name: pattern})
    gait, settings = GaitGenerator(free), robot.settings
    start = (settings.controller.ramp_time + settings.safety.rise_time) * bool(robot.muscles.names)
    possible, duration = gait.feet_envelope, max(_STRIDES * gait.period, _LEAST_TIME) + 2 * start

    @cache
    def trial(command: Velocity) -> WalkResult | None:
        on_walk()
        try:
            return walk(
                free, command.forward, command.turn, duration, sideways=command.sideways, endurance=False
            )
        except ComputationError:
            return None

    def fault(
        envelope: Array, shares: tuple[float, float, float], tolerance: float, slow: float
    ) -> str | None:
        command = command_at(envelope, *shares)
        if any(share and not envelope[axis] for share, axis in zip(shares, _axes(shares), strict=True)):
            return None
        if (result := trial(command)) is None:
            return "The simulation failed."
        if result.tilt > _MOST_TILT:
            return f"It rocks by {result.tilt:.2f} rad."
        # A stride's own wobble is large beside a slow turn, and a lower limit would only make it larger.
        missed = miss(np.maximum(envelope * (1, 1, 1, 2), (slow / _SMALL, 0, 0, 0)), command, result)
        if tolerance < missed < math.inf:
            return f"It misses a command by {missed:.0%}."
        return next(iter(result.problems), None)

    def shrunk(tolerance: float, slow: float = 0.0) -> dict[str, Any]:
        envelope, waiting = widest.copy(), list(_TRIALS)
        while waiting:
            if not (cause := fault(envelope, waiting[0], tolerance, slow)):
                waiting.pop(0)
                continue
            # Going forward matters most, so any other part of the command gives way first.
            axis = max(axis for share, axis in zip(waiting[0], _axes(waiting[0]), strict=True) if share)
            envelope[axis] *= _SHRINK
            least = _LEAST_SHARE * possible[axis] * (1 if axis == 0 else 0.4)
            if envelope[axis] < max(least, slow / 3 * (axis < 3)):
                if axis == 0 or (axis == 3 and name != settings.gait.name):
                    return {"envelope": {}, "refused": cause}
                envelope[axis] = 0.0
            waiting = [waiting[0], *_TRIALS]
        limits = (float(f"{limit:.3g}") for limit in envelope)
        return {"envelope": dict(zip(Envelope.model_fields, limits, strict=True)), "refused": None}

    widest = possible.copy()
    for axis, shares in enumerate(((1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, 0, 1))):
        if possible[axis] and (result := trial(command_at(possible, *shares))) and result.speed is not None:
            made = result.speed, -result.speed, result.sideways_speed, result.yaw_rate
            widest[axis] *= _RESERVE * np.clip((made[axis] or 0.0) / possible[axis], 0.5, 1.0)
    strict, lenient = _MEASURED_TOLERANCES
    if (found := shrunk(strict))["envelope"].get("turn") or name != settings.gait.name:
        return found
    if (found := shrunk(lenient))["envelope"]:
        return found
    found = shrunk(lenient, _SLOW)
    return found | {"creeps": True} if found["envelope"] else found


def with_given_limits(
    measured: dict[str, Any], settings: Settings, name: GaitName, kept: Container[str]
) -> dict[str, Any]:
    """Returns a gait's measurement, with the settings' own limit or refusal wherever its dotted key is `kept`."""
    pattern = settings.gait.pattern(name)
    limits = {
        way: own
        if f"gait.{name}.envelope.{way}" in kept and (own := getattr(pattern.envelope, way)) is not None
        else limit
        for way, limit in measured["envelope"].items()
    }
    refused = pattern.refused if f"gait.{name}.refused" in kept else None
    return measured | {"envelope": limits, "refused": refused or measured["refused"]}


def summary_of(measured: dict[str, Any]) -> str:
    if measured["refused"]:
        return f"REFUSED. {measured['refused']}"
    text = "up to {forward:g} m/s forward, {backward:g} backward, {sideways:g} sideways, or {turn:g} rad/s"
    return text.format(**measured["envelope"]) + f"; {CREEPS}" * ("creeps" in measured)


def file_changes(measured: Mapping[GaitName, dict[str, Any]]) -> dict[str, Any]:
    """What puts these gaits' measurements into a robot file."""
    return {
        f"gait.{name}.{key}": section.get(key) or ABSENT
        for name, section in measured.items()
        for key in ("envelope", "refused", "calibration")
    }


def _axes(shares: tuple[float, float, float]) -> tuple[int, int, int]:
    return int(shares[0] < 0), 2, 3
