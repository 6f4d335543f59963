"""Judges each chain of a running robot from its measured angles and pressures, paired by stamp."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from bathypod.control.readings import Readings
from bathypod.robot.chains import Chain
from bathypod.robot.description import Robot
from bathypod.robot.routing import crossed_joints
from bathypod.signals import Sensors
from bathypod.stability.assessment import Assessment, Verdict, assess
from bathypod.stability.statics import UP, Statics
from bathypod.vectors import Array, Indices, Vector, quaternion_rotation

_WARN_SHARE = 0.05
_UP_NAMES = ("imu x", "imu y", "imu z")


class Level(IntEnum):
    """With the values of diagnostic_msgs."""

    OK, WARN, ERROR, STALE = range(4)


@dataclass(frozen=True)
class ChainStatus:
    chain: Chain
    verdict: Verdict
    level: Level
    message: str
    stamp: float | None = None
    """Of the measurements that were judged. With `assessment`, None when stale."""
    assessment: Assessment | None = None
    measured: bool = False
    """False if the commanded angle stood in for any joint of the chain."""

    @property
    def near_buckling(self) -> bool:
        return self.verdict is Verdict.STABLE and self.level is Level.WARN


class StabilityMonitor:
    """Give it measurements as they come, and ask for a `report` at any time.

    `now` is the caller's steady clock, so that a sender whose own clock has stopped still goes stale.
    """

    def __init__(self, robot: Robot, ordered: bool = False) -> None:
        """If no measurement can come late, they are `ordered`, and any earlier stamp starts afresh."""
        if not robot.muscles.names:
            raise robot.settings.error("muscles", "there are none, so there is nothing to monitor")
        self.robot, self.settings = robot, robot.settings.monitor
        muscles, timeout = robot.muscles, self.settings.timeout
        by_muscle = dict(zip(muscles.names, muscles.records["channel"], strict=True))
        self.angles = Readings(robot.joint_names, timeout, self.settings.rate)
        self.pressures = Readings(muscles.channel_names, timeout, self.settings.rate, by_muscle)
        self._up = Readings(_UP_NAMES, timeout, self.settings.rate)
        for readings in (self.angles, self.pressures, self._up) if ordered else ():
            readings.max_lateness = 0.0
        self._targets = robot.stand.copy()
        self._joints = {name: _joints_that_matter(robot, chain) for name, chain in robot.chains.items()}
        self._channels = {
            name: np.unique(muscles.records["channel"][c.muscles]) for name, c in robot.chains.items()
        }
        self._last: dict[str, ChainStatus] = {}

    def take_targets(self, names: Sequence[str], angles: Sequence[float] | Array) -> None:
        """The commanded posture, which holds until the next."""
        for name, angle in zip(names, angles, strict=False):
            if name in self.robot.joint_names and np.isfinite(angle):
                self._targets[self.robot.joint_names.index(name)] = angle

    def take_orientation(self, stamp: float, quaternion: Sequence[float] | Array, now: float) -> bool:
        """Of the root link, as x, y, z, w. Until the first, it is taken to be level. Says whether it took this."""
        size = float(np.linalg.norm(quaternion))
        return size > 0 and self._up.take(
            stamp, _UP_NAMES, quaternion_rotation(*np.divide(quaternion, size))[2], now
        )

    @property
    def in_step(self) -> bool:
        """Whether every sensor that the robot could have has been heard, and all at about one time."""
        streams = [self.angles, self.pressures, *([] if self.robot.settings.fixed_base else [self._up])]
        latest = np.concatenate([readings.latest for readings in streams])
        return bool(np.isfinite(latest).all() and np.ptp(latest) <= self.settings.max_skew)

    def update(self, sensors: Sensors, targets: Array) -> list[ChainStatus] | None:
        """For a loop in this process, whose sensors need no pairing. None if its rate calls for no verdict yet."""
        if sensors.muscle_pressures is None or not self.angles.is_due("", sensors.time):
            return None
        measured = self.settings.angles != "commanded"
        angles = sensors.positions if measured else targets
        up = quaternion_rotation(*sensors.imu.orientation)[2] if sensors.imu else UP
        return [
            self._verdict(chain, sensors.time, angles, sensors.muscle_pressures, up, measured)
            for chain in self.robot.chains.values()
        ]

    def report(self, now: float) -> list[ChainStatus]:
        """A chain with no newer pair of measurements gets the very same status as before."""
        self._last = {name: self._status(chain, now) for name, chain in self.robot.chains.items()}
        return list(self._last.values())

    def _status(self, chain: Chain, now: float) -> ChainStatus:
        joints, channels = self._joints[chain.name], self._channels[chain.name]
        if not len(channels):
            return ChainStatus(chain, Verdict.SLACK, Level.WARN, "slack: no muscle crosses it")
        if self.settings.angles != "measured":
            joints = joints[self.angles.heard[joints] & (self.settings.angles == "auto")]
        axes = np.flatnonzero(self._up.heard & bool(len(chain.weights) + len(chain.loads)))
        streams = ((self.angles, joints), (self.pressures, channels), (self._up, axes))
        if silent := [name for readings, places in streams for name in readings.silent(places, now)]:
            return _stale(chain, f"no news of {', '.join(silent[:4])}{', ...' if len(silent) > 4 else ''}")

        stamp = float(min(readings.latest[places].min(initial=np.inf) for readings, places in streams))
        last = self._last.get(chain.name)
        if last and last.stamp == stamp:
            return last
        values, skews = zip(*(readings.nearest(places, stamp) for readings, places in streams), strict=True)
        if max(skews) > self.settings.max_skew:
            return _stale(chain, f"the stamps of its measurements are {max(skews):.3g} s apart")
        angles, pressures = self._targets.copy(), np.zeros(len(self.pressures.names))
        angles[joints], pressures[channels] = values[:2]
        if pressures.max() > 10 * self.robot.muscles.max_pressures.max():
            return _stale(chain, f"a pressure of {pressures.max():.3g} Pa is no measurement")
        return self._verdict(
            chain, stamp, angles, pressures, tuple(values[2]) or UP, set(chain.joints) <= set(joints)
        )

    def _verdict(
        self, chain: Chain, stamp: float, angles: Array, pressures: Array, up: Vector, measured: bool
    ) -> ChainStatus:
        found = assess(Statics(self.robot, chain, angles, up), pressures)
        verdict, level, message = self._judge(
            found, max(pressures[self._channels[chain.name]].tolist(), default=0.0)
        )
        note = "" if measured else " (at the commanded posture, for want of angle sensors)"
        return ChainStatus(chain, verdict, level, message + note, stamp, found, measured)

    def _judge(self, found: Assessment, most_pressure: float) -> tuple[Verdict, Level, str]:
        if most_pressure <= self.settings.vented_pressure:
            return Verdict.SLACK, Level.WARN, "slack: vented"
        if not found.taut and found.margin >= 0:
            return Verdict.SLACK, Level.WARN, "slack: no muscle pulls"
        margin, warn_margin = f"margin {found.margin:.3g} N m/rad", self.settings.warn_margin
        if not found.stable:
            outcome = f"buckles into a {found.shape}" if found.shape else "not stable"
            return found.verdict, Level.ERROR, f"{outcome}: {margin}"
        if found.margin < (_WARN_SHARE * found.stretch_stiffness if warn_margin is None else warn_margin):
            return Verdict.STABLE, Level.WARN, f"near buckling: {margin}"
        return Verdict.STABLE, Level.OK, f"stable: {margin}"


def warm_up(robot: Robot) -> None:
    """Compile what a monitor of this robot will run, so that its first verdict is not late."""
    quaternion_rotation(0.0, 0.0, 0.0, 1.0)
    for chain in robot.chains.values():
        assess(Statics(robot, chain, robot.stand), robot.muscles.pressures)


def _stale(chain: Chain, reason: str) -> ChainStatus:
    return ChainStatus(chain, Verdict.STALE, Level.STALE, f"stale: {reason}")


def _joints_that_matter(robot: Robot, chain: Chain) -> Indices:
    """Its own, those that its muscles also cross, and those that move its loads."""
    joints = set(chain.joints)
    for muscle in robot.muscles.records[chain.muscles]:
        joints.update(crossed_joints(muscle, robot.muscles.routes))
    for body in {*chain.weights["body"], *chain.loads["body"]}:
        joints.update(robot.skeleton.joints_to(body))
    return np.array(sorted(joints))
