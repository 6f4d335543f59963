"""Judges each chain of a running robot from its measured angles and pressures, paired by stamp."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import partial

import numpy as np

from bathypod.base.records import Array
from bathypod.base.vectors import Vector, quaternion_rotation
from bathypod.control.samples import Samples
from bathypod.devices.signals import Sensors
from bathypod.robot.chains import Chain
from bathypod.robot.description import Robot
from bathypod.robot.routing import crossed_joints
from bathypod.stability.assessment import Assessment, Verdict, assess, assess_each
from bathypod.stability.model import UP
from bathypod.stability.statics import Statics

_WARN_SHARE = 0.05
"""This is the default of `monitor.warn_margin`, as a share of the stiffness from the muscles' stretch."""
_KEPT = 256
_UP_NAMES = ("imu x", "imu y", "imu z")


class Level(IntEnum):
    """A diagnostic has one of these levels, whose values are those of diagnostic_msgs."""

    OK, WARN, ERROR, STALE = range(4)


@dataclass(frozen=True)
class ChainStatus:
    """This is the monitor's verdict on one chain."""

    chain: Chain
    verdict: Verdict
    level: Level
    message: str
    stamp: float | None = None
    """This is the stamp of the measurements that were judged. It and `assessment` are None when stale."""
    assessment: Assessment | None = None
    measured: bool = False
    """It is false if the commanded angle stood in for any joint of the chain."""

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
        channels = [muscles.channel_names[channel] for channel in muscles.records["channel"]]
        by_muscle = {
            name: own for name, own in zip(muscles.names, channels, strict=True) if name not in channels
        }
        self.angles, self.pressures, self._up = (
            Samples(topic, timeout, _KEPT, 0.0 if ordered else timeout, aliases)
            for topic, aliases in (("joint_states", {}), ("muscles/pressures", by_muscle), ("imu/data", {}))
        )
        self._targets, self._periods = robot.stand.copy(), dict[str, int]()
        self._joints = {name: _joints_that_matter(robot, chain) for name, chain in robot.chains.items()}
        self._last: dict[str, ChainStatus] = {}

    def is_due(self, sender: str, stamp: float) -> bool:
        """Says whether to judge this stamp. With `monitor.rate`, that is only a sender's first in each period."""
        if not self.settings.rate:
            return True
        last, self._periods[sender] = self._periods.get(sender), math.floor(stamp * self.settings.rate + 1e-6)
        return last != self._periods[sender]

    def take_targets(self, names: Sequence[str], angles: Sequence[float] | Array) -> None:
        """Takes the commanded posture, which holds until the next."""
        for name, angle in zip(names, angles, strict=False):
            if name in self.robot.joint_names and np.isfinite(angle):
                self._targets[self.robot.joint_names.index(name)] = angle

    def take_orientation(self, stamp: float, quaternion: Sequence[float] | Array, now: float) -> None:
        """Takes the root link's orientation, as x, y, z, w. Until the first, it is taken to be level."""
        if size := math.hypot(*quaternion):
            self._up.take(stamp, _UP_NAMES, quaternion_rotation(*np.divide(quaternion, size))[2], now)

    @property
    def in_step(self) -> bool:
        """It is true if every sensor that the robot could have has been heard, and all at about one time."""
        robot = self.robot
        stamps = self.angles.stamps(robot.joint_names) + self.pressures.stamps(robot.muscles.channel_names)
        stamps += self._up.stamps(() if robot.settings.fixed_base else _UP_NAMES)
        return max(stamps) - min(stamps) <= self.settings.max_skew

    def update(self, sensors: Sensors, targets: Array | None) -> list[ChainStatus] | None:
        """Judges one tick, whose sensors need no pairing. Returns None if its rate calls for no verdict yet."""
        if sensors.muscle_pressures is None or not self.is_due("", sensors.time):
            return None
        measured = self.settings.angles != "commanded"
        angles = sensors.positions if measured or targets is None else targets
        up = quaternion_rotation(*sensors.imu.orientation)[2] if sensors.imu else UP
        return [
            self._verdict(chain, sensors.time, angles, sensors.muscle_pressures, up, measured)
            for chain in self.robot.chains.values()
        ]

    def review(
        self, times: Array, angles: Array, pressures: Array, orientations: Array, targets: Array
    ) -> list[tuple[ChainStatus, ...]]:
        """Returns what `update` would at each of many `times`. An orientation or targets that it lacks are NaN."""
        measured = self.settings.angles != "commanded"
        angles = angles if measured else np.where(np.isnan(targets), angles, targets)
        ups = np.array(
            [UP if math.isnan(q[3]) else quaternion_rotation(*q)[2] for q in orientations.tolist()]
        )
        assessed = assess_each(self.robot, angles, pressures, ups)
        statuses = []
        for chain, found in zip(self.robot.chains.values(), assessed, strict=True):
            highest = pressures[:, chain.channels].max(axis=1, initial=0.0).tolist()
            statuses.append(map(partial(self._status_of, chain, measured), times.tolist(), found, highest))
        return list(zip(*statuses, strict=True))

    def report(self, now: float) -> list[ChainStatus]:
        """Returns each chain's status, which is the very same as before if it has no newer pair of measurements."""
        self._last = {name: self._status(chain, now) for name, chain in self.robot.chains.items()}
        return list(self._last.values())

    def _status(self, chain: Chain, now: float) -> ChainStatus:
        robot, joints = self.robot, self._joints[chain.name]
        if not len(chain.channels):
            return ChainStatus(chain, Verdict.SLACK, Level.WARN, "slack: no muscle crosses it")
        if self.settings.angles != "measured":
            heard = self.angles.heard if self.settings.angles == "auto" else set()
            joints = [joint for joint in joints if robot.joint_names[joint] in heard]
        streams: list[tuple[Samples, Sequence[str]]] = [
            (self.angles, [robot.joint_names[joint] for joint in joints]),
            (self.pressures, [robot.muscles.channel_names[channel] for channel in chain.channels]),
            (self._up, _UP_NAMES if self._up.heard and len(chain.weights) + len(chain.loads) else ()),
        ]
        if silent := [name for samples, names in streams for name in samples.silent(names, now)]:
            return _stale(chain, f"no news of {', '.join(silent[:4])}{', ...' if len(silent) > 4 else ''}")

        stamp = min(stamp for samples, names in streams for stamp in samples.stamps(names))
        last = self._last.get(chain.name)
        if last and last.stamp == stamp:
            return last
        values, skews = zip(*(samples.nearest(names, stamp) for samples, names in streams), strict=True)
        if max(skews) > self.settings.max_skew:
            return _stale(chain, f"the stamps of its measurements are {max(skews):.3g} s apart")
        angles, pressures = self._targets.copy(), np.zeros(len(robot.muscles.channel_names))
        angles[joints], pressures[chain.channels] = values[:2]
        if pressures.max() > 10 * self.robot.muscles.max_pressures.max():
            return _stale(chain, f"a pressure of {pressures.max():.3g} Pa is no measurement")
        measured = set(chain.joints) <= set(joints)
        return self._verdict(chain, stamp, angles, pressures, tuple(values[2]) or UP, measured)

    def _verdict(
        self, chain: Chain, stamp: float, angles: Array, pressures: Array, up: Vector, measured: bool
    ) -> ChainStatus:
        found = assess(Statics(self.robot, chain, angles, up), pressures)
        return self._status_of(chain, measured, stamp, found, pressures[chain.channels].max(initial=0.0))

    def _status_of(
        self, chain: Chain, measured: bool, stamp: float, found: Assessment, highest: float
    ) -> ChainStatus:
        verdict, level, message = self._judge(found, highest)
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
    """Compiles what a monitor of this robot will run, so that its first verdict is not late."""
    quaternion_rotation(0.0, 0.0, 0.0, 1.0)
    for chain in robot.chains.values():
        assess(Statics(robot, chain, robot.stand), robot.muscles.pressures)


def _stale(chain: Chain, reason: str) -> ChainStatus:
    return ChainStatus(chain, Verdict.STALE, Level.STALE, f"stale: {reason}")


def _joints_that_matter(robot: Robot, chain: Chain) -> list[int]:
    """These are its own joints, those that its muscles also cross, and those that move its loads."""
    joints = set(chain.joints)
    for muscle in robot.muscles.records[chain.muscles]:
        joints.update(crossed_joints(muscle, robot.muscles.routes))
    for body in {*chain.weights["body"], *chain.loads["body"]}:
        joints.update(robot.skeleton.joints_to(body))
    return sorted(map(int, joints))
