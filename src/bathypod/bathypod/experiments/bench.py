"""Runs a bolted-down rig under its controllers, and sums up what it did."""

import math
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bathypod.base.errors import InputError
from bathypod.base.problems import Problem
from bathypod.base.records import Array
from bathypod.base.results import Progress
from bathypod.control.safety.gate import State
from bathypod.devices.signals import Controller
from bathypod.experiments.run import Run
from bathypod.loop.control_loop import Tick
from bathypod.loop.problems import listed
from bathypod.loop.simulated import Observer, check_duration
from bathypod.robot.description import Robot, as_robot
from bathypod.settings.overrides import Overrides
from bathypod.sim.series import Reader, Series
from bathypod.sim.simulator import Simulator

OFF_TARGET, SWINGING = 0.05, 0.02
"""Radians: from the target at the end, and from peak to peak over the last seconds."""

_LAST_TICKS = 300


@dataclass(frozen=True)
class BenchResult:
    """Angles are the simulator's truth, in the order of `joints`."""

    duration: float
    state: str
    """Of the safety gate, at the end."""
    fault: str | None
    stopped_at: float | None
    joints: list[str]
    target: list[float]
    final_angles: list[float]
    largest_deflection: float | None
    """Of any joint once the gate is active, from the controller's moving target, and at the end from `target`."""
    final_swing: float
    """From peak to peak, over the last 3 s."""
    final_pressures: dict[str, float]
    min_margin: float | None
    """The least true margin of any chain, from when the gate is active."""
    min_margins: dict[str, float]
    floors: dict[str, float]
    gave_up: list[str]
    """What the controller was giving up at the end."""
    problems: list[Problem]
    """What went wrong, in sentences. A good run has none."""
    series: Series | None = field(default=None, repr=False, compare=False)
    """Its history, if that was asked for."""


def bench(
    robot: Robot | str | Path,
    pressures: Mapping[str, float] | Sequence[tuple[str, float]] = (),
    posture: Sequence[float] | Array | None = None,
    duration: float = 20.0,
    *,
    overrides: Overrides = None,
    controller: Controller | None = None,
    series: bool = False,
    readers: Sequence[Reader] = (),
    observers: Sequence[Observer] = (),
    progress: Progress | None = None,
) -> BenchResult:
    """Run a bolted-down rig in simulation, as `bathypod bench` does.

    `pressures` (Pa) by channel, muscle, pair or group, and a `posture` ((joints,) rad), replace the file's
    pressures. The rest is as for `walk`.
    """
    robot = as_robot(robot, overrides)
    check_bench(robot, posture, duration)
    manual = list(pressures.items() if isinstance(pressures, Mapping) else pressures)
    recent, losses, largest = deque[Array](maxlen=_LAST_TICKS), deque[set[str]](maxlen=_LAST_TICKS // 10), 0.0

    def watch(tick: Tick, simulator: Simulator) -> None:
        nonlocal largest
        recent.append(simulator.truth.angles.copy())
        chains = tick.allocation.chains if tick.allocation and tick.gate.state is State.ACTIVE else []
        losses.append({what for chain in chains for what in chain.gave_up})
        held = tick.allocation.targets if tick.allocation else tick.requests.positions
        if loop.gate.active_at is not None and held is not None:
            largest = max(largest, np.abs(recent[-1] - held).max(initial=0.0))

    run = Run(robot, controller, [*observers, watch], readers, duration if series else 0.0, manual=manual)
    loop = run.loop
    target, gate = robot.stand if posture is None else np.array(posture, float), loop.gate
    loop.pilot.gait.set_posture(dict(zip(robot.joint_names, target, strict=True)))
    if loop.pressures.muscles and (manual or posture is not None):
        loop.pressures.muscles.set_manual(manual)
    for stop in (*range(1, math.ceil(duration)), duration):
        loop.run_until(stop)
        if progress:
            progress(stop / duration)
    history, angles = loop.recorder.finish(), loop.simulator.truth.angles
    if loop.pilot.controller:
        target = loop.simulator.bus.requests.positions if loop.pilot.asked.positions is not None else angles

    largest = max(largest, np.abs(angles - target).max(initial=0.0))
    swing = float(np.ptp(recent, axis=0).max(initial=0.0))
    gave_up = sorted(
        what
        for what, ticks in Counter(what for each in losses for what in each).items()
        if ticks > len(losses) / 2
    )
    problems = run.gate_problems()
    if gate.is_active and not loop.pilot.controller:
        problems += _posture_problems(robot, angles - target, swing, gave_up)
    return BenchResult(
        duration=loop.simulator.time,
        state=str(gate.state),
        fault=gate.fault,
        stopped_at=gate.stopped_at,
        joints=list(robot.joint_names),
        target=target.tolist(),
        final_angles=angles.tolist(),
        largest_deflection=None if gate.active_at is None else float(largest),
        final_swing=swing,
        final_pressures=dict(
            zip(robot.muscles.channel_names, loop.simulator.truth.pressures.tolist(), strict=False)
        ),
        min_margin=min(run.actuators.least_margins.values(), default=None),
        min_margins=run.actuators.least_margins,
        floors=loop.floors,
        gave_up=gave_up,
        problems=problems + run.actuator_problems(),
        series=history,
    )


def check_bench(robot: Robot, posture: Sequence[float] | Array | None, duration: float) -> None:
    """Refuse a run that cannot start."""
    check_duration(duration)
    settings, names = robot.settings, robot.joint_names
    if not settings.fixed_base:
        raise settings.error(
            "fixed_base", "is false; use `bathypod walk`, or bolt it down with --set fixed_base=true"
        )
    if not (settings.motors or robot.muscles.names or settings.bellows):
        raise settings.error(
            "muscles", "there are none, and no motors or bellows, so there is nothing to control"
        )
    if posture is None:
        return
    if len(posture) != len(names):
        raise InputError(
            f"the posture has {len(posture)} angles, for {len(names)} joints: {', '.join(names)}"
        )
    for name, angle, joint in zip(names, posture, robot.skeleton.joints, strict=True):
        if not joint["lower"] <= angle <= joint["upper"]:
            limits = f"{joint['lower']:.4g} to {joint['upper']:.4g}"
            raise InputError(f"the posture's {angle:g} is outside the limits of {name}, {limits}")


def _posture_problems(robot: Robot, errors: Array, swing: float, gave_up: list[str]) -> list[Problem]:
    found = []
    if off := [
        name for name, error in zip(robot.joint_names, errors, strict=True) if abs(error) > OFF_TARGET
    ]:
        cause = "it has not settled yet, friction holds it, or the muscles are not as their model has them"
        if not robot.settings.controller.guard:
            cause = "the guard is off, so it may have buckled"
        elif "posture" in gave_up:
            cause = (
                "the guard stops short of a posture that the muscles cannot hold or stretch to, "
                "or manual pressures bend it"
            )
        elif "torque" in gave_up:
            cause = "the muscles are too weak"
        text = f"It ends up to {np.abs(errors).max():.3f} rad from its target, at {listed(off)}: {cause}."
        found.append(Problem("off_target", text))
    if swing > SWINGING:
        cause = "it needs longer to settle, or has too little damping at a frequency that the valves cannot follow"
        found.append(
            Problem("still_swinging", f"It still moves by {swing:.3f} rad in the last seconds: {cause}.")
        )
    return found
