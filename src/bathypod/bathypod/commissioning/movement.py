"""Finds which muscles each valve feeds, and whether they pull as their readings say, from how the joints move.

Each channel in turn is taken through one slow wave of pressure. With w(t) a window that is positive over the wave's
crest and negative over its trough, the joints' equation of motion gives

    sum over t of   w (dV + sum F(l, p) dl)  +  w'' M q  -  w' D q  =  what friction and the stops bear.

Whatever is steady drops out. Only the right pressure p in each muscle balances this for every wave.
"""

from itertools import combinations

import numpy as np

from bathypod.base.records import Array, Indices, Mask
from bathypod.commissioning.geometry import geometry_at
from bathypod.commissioning.limits import BASE, ON_A_STOP
from bathypod.commissioning.rig import Log, Rig, Rows
from bathypod.muscle.laws import tensions
from bathypod.robot.dynamics import mass_matrix
from bathypod.stability.friction import held_torques
from bathypod.stability.statics import Statics

_POINTS, _TICKS = 32, 5
"""A wave is judged at so many points, each of which is the mean of so many ticks."""
_CLEAR, _UNEXPLAINED = 0.15, 0.4
"""These are misfits, as shares of the torque that a wave gives a joint that is held."""
_FAR_OFF, _LOOSE = 1.4, 0.25
"""A channel that pulls as if it had under the second share of its reading has a loose muscle."""
_FALLEN = 0.4
"""A joint that rests further than this from its standing pose, in radians, is not where the operator tied it."""
_STILL, _STILL_NOISES = 1e-3, 2.5
"""A joint is still in a wave if its points lie within so many radians, and so many times its encoder's noise."""
_GAINS, _SOUND = np.r_[0.0, 0.1, 0.2, 0.27, np.geomspace(1 / 3, 3, 45)], (0.75, 1.17)
"""A sound channel pulls within these shares of what its reading says. The upper is near, since more overfills it."""


def wave(rig: Rig, channel: int, amplitude: float) -> Rows:
    """Take one channel through a wave about its command, and return the rows of that."""
    middle = rig.commands[channel]
    with rig.recording() as rows:
        for angle in np.linspace(0, 2 * np.pi, _POINTS * _TICKS):
            rig.commands[channel] = middle + amplitude * np.sin(angle)
            rig.tick()
    rig.commands[channel] = middle
    return rows


class Balance:
    """The balance of torques in each wave, for any guess at which sensor reads each channel's muscles."""

    def __init__(self, rig: Rig, logs: dict[int, Log], held: dict[int, Mask]) -> None:
        """The `logs` go by the channel whose valve made the wave. Some joints were `held` during each."""
        robot, count = rig.robot, len(rig.robot.muscles.channel_names)
        self.waves, self._muscles = list(logs), robot.muscles.records
        times, commands, pressures, angles = (
            np.array([_points(log[part]) for log in logs.values()]) for part in range(len(Log._fields))
        )
        self.pressures = np.where(rig.isolated, 0.0, pressures)[..., :count].clip(0)
        lengths, arms, passive = geometry_at(rig, np.concatenate(angles))
        phase = 2 * np.pi * (times - times[:, :1]) / np.ptp(times, axis=1, keepdims=True)
        speed = 2 * np.pi / np.ptp(times, axis=1, keepdims=True)
        sine, cosine, weight = np.sin(phase), np.cos(phase), 8 / (3 * _POINTS)
        window, slope = weight * sine**3, weight * 3 * speed * sine**2 * cosine
        bend = weight * 3 * speed**2 * sine * (2 * cosine**2 - sine**2)
        self._lengths, self._arms = (
            lengths,
            arms.reshape(*times.shape, *arms.shape[1:]) * window[..., None, None],
        )
        moves, joints = angles - angles.mean(axis=1, keepdims=True), robot.skeleton.joints
        self._passive = np.einsum("wt,wtj->wj", window, passive.reshape(angles.shape))
        self._passive += np.einsum("wt,wtj->wj", bend, moves) @ mass_matrix(robot, angles.mean(axis=(0, 1)))
        self._passive -= np.einsum("wt,wtj->wj", slope, moves) * joints["damping"]

        statics = Statics(robot, rig.limits.whole, angles.mean(axis=(0, 1)))
        friction = np.abs(window).sum(axis=1).max() * held_torques(statics, self.pressures.mean(axis=(0, 1)))
        free = self._free = rig.measured & ~np.array(list(held.values()))
        self._pulled, self._statics = rig.limits.pulls != 0, statics
        self._is_still = np.ptp(angles, axis=1) < _STILL + _STILL_NOISES * rig.angle_noise
        at_upper, at_lower = angles > joints["upper"] - ON_A_STOP, angles < joints["lower"] + ON_A_STOP
        crest = (window > 0)[..., None]
        self._most = np.where(free & ~np.where(crest, at_lower, at_upper).any(axis=1), friction, np.inf)
        self._least = np.where(free & ~np.where(crest, at_upper, at_lower).any(axis=1), -friction, -np.inf)
        sizes = np.ptp(commands, axis=1).max(axis=1) / 2 / rig.limits.ceilings[self.waves]
        self._scale = sizes[:, None] * np.maximum(np.abs(rig.limits.pulls).max(axis=0), 1e-12)
        self._torques = np.array(
            [
                [self.torques(channel, self.pressures[..., sensor]) for sensor in range(count)]
                for channel in range(count)
            ]
        )
        self.sensors = np.arange(count)
        """The present guess."""
        self._leave_out(self._pulled[[each for each in self.waves if rig.isolated[each]]].any(axis=0))

    def _leave_out(self, joints: Mask) -> None:
        """Take these joints to have been held."""
        self._free = self._free & ~joints
        self._least, self._most = np.where(joints, -np.inf, self._least), np.where(joints, np.inf, self._most)

    def torques(self, channel: int, pressures: Array) -> Array:
        """Return a channel's term in each wave and joint, if its muscles had these pressures."""
        total = np.zeros_like(self._passive)
        for index in np.flatnonzero(self._muscles["channel"] == channel):
            forces = tensions(self._muscles[index], self._lengths[:, index].copy(), pressures.flatten())[0]
            total += (forces.reshape(len(total), 1, -1) @ self._arms[:, :, index])[:, 0]
        return total

    def misfits(self, sensors: Indices | None = None, change: Array | float = 0.0) -> Array:
        """Return the torque that is left over in each wave, with these `sensors` and this `change` to the terms."""
        return np.linalg.norm(self._left_over(self.sensors if sensors is None else sensors, change), axis=1)

    def _left_over(self, sensors: Indices, change: Array | float = 0.0) -> Array:
        left = self._passive + self._torques[range(len(sensors)), sensors].sum(axis=0) + change
        return (left - left.clip(self._least, self._most)) / self._scale

    def _change(self, channel: int, pressures: Array) -> Array:
        return self.torques(channel, pressures) - self._torques[channel, self.sensors[channel]]

    def find_swaps(self) -> None:
        """Swap pairs of channels in the guess, for as long as that clearly mends the balance of their two waves."""
        while True:
            now, best, guess = self.misfits() ** 2, _CLEAR**2, None
            for first, second in combinations(range(len(self.waves)), 2):
                if now[first] + now[second] > best:
                    tried = self.swapped(self.waves[first], self.waves[second])
                    gain = now.sum() - (self.misfits(tried) ** 2).sum()
                    if gain > max(best, 0.3 * (now[first] + now[second])):
                        best, guess = gain, tried
            if guess is None:
                return
            self.sensors = guess

    def swapped(self, first: int, second: int) -> Indices:
        """Return the guess in which these two sensors have changed places."""
        return np.select([self.sensors == first, self.sensors == second], [second, first], self.sensors)

    def is_plain(self, sensor: int) -> bool:
        """Say whether the joints showed which muscles this sensor's wave went to."""
        channel, row = int(np.argmax(self.sensors == sensor)), self.waves.index(sensor)
        steady = np.broadcast_to(
            self.pressures[..., sensor].mean(axis=1, keepdims=True), self.pressures.shape[:2]
        )
        misfit, if_unfed = self.misfits()[row], self.misfits(change=self._change(channel, steady))[row]
        is_hindered = (self._pulled[channel] & ~self._free[row]).any()
        return bool(misfit < _CLEAR and if_unfed > 2 * misfit + _CLEAR and not is_hindered)

    def suspects(self) -> list[int]:
        """Return the channels whose waves do not balance. Those that a wrong scale would explain best come first."""
        channels, misfits = np.argsort(self.sensors)[self.waves].tolist(), self.misfits()
        scales = sorted(found[:2] for each in enumerate(channels) if (found := self._scale_of(*each)))
        rows = [*(row for _, row in scales), *np.flatnonzero(misfits > _UNEXPLAINED).tolist()]
        return [channels[row] for row in dict.fromkeys(rows)]

    def judge(self, rig: Rig) -> None:
        """Report the joints that have stuck, and each channel that does not pull as its reading says."""
        channels = dict(enumerate(np.argsort(self.sensors)[self.waves].tolist()))
        failed = [each for each in channels.values() if not rig.usable[each]]
        known = len(rig.findings)
        self._leave_out(self._pulled[failed].any(axis=0))
        channels = {
            row: each
            for row, each in channels.items()
            if not (self._pulled[failed] & self._pulled[each]).any()
        }
        self._report_stuck_joints(rig)
        while scales := [
            found for row, channel in channels.items() if (found := self._scale_of(row, channel))
        ]:
            _, row, gain, change = min(scales, key=lambda found: found[0])
            name = rig.names[channel := channels.pop(row)]
            self._torques[channel, self.sensors[channel]] += change
            if gain < _LOOSE:
                advice = "it is off its anchor or slack, unless its joint or its encoder has just stuck"
                rig.report("loose_muscle", f"{name} holds its pressure, but hardly pulls: {advice}.", name)
                continue
            advice = "check it and its antagonists against a gauge, and their muscles against the file"
            rig.report(
                "wrong_scale", f"{name} pulls as if it had {gain:.2f} times its reading: {advice}.", name
            )
        for row, channel in channels.items():
            if self.misfits()[row] > _UNEXPLAINED:
                name = rig.names[channel]
                rig.report(
                    "unexplained", f"{name} does not move the joints as its muscles in the file would.", name
                )
        if len(rig.findings) == known and not failed:
            self._report_fallen_joints(rig)

    def _report_stuck_joints(self, rig: Rig) -> None:
        """Such a joint has been still ever since some wave, though two channels or more should have moved it."""
        ever_since = np.logical_and.accumulate(self._is_still[::-1])[::-1]
        is_stuck = (ever_since & (np.abs(self._left_over(self.sensors)) > _CLEAR / 2)).sum(axis=0) > 1
        for name in np.array(rig.robot.joint_names)[is_stuck].tolist():
            fact = f"{name} stands still as its muscles pull"
            rig.report("stuck_joint", f"{fact}: it is jammed or still tied, or its encoder has frozen.", name)
        # A wrong angle also spoils the other joints of the muscles that cross it.
        self._leave_out(is_stuck | self._pulled[self._pulled[:, is_stuck].any(axis=1)].any(axis=0))

    def _report_fallen_joints(self, rig: Rig) -> None:
        """A joint that has run far off may show nothing in the waves, as it is then on its stop or tied again."""
        robot, angles = rig.robot, self._statics.angles
        offsets, pressures = angles - robot.stand, self.pressures.mean(axis=(0, 1))[self.sensors]
        per_pull = np.sign(offsets) / np.maximum(BASE * np.abs(rig.limits.pulls).max(axis=0), 1e-12)
        back, at_first = (
            each.at(pressures).gradient * per_pull
            for each in (self._statics, Statics(robot, rig.limits.whole, robot.stand))
        )
        # On its stop a joint may be over centre, so what counts there is that nothing should have taken it so far.
        room = np.minimum(robot.skeleton.joints["upper"] - angles, angles - robot.skeleton.joints["lower"])
        is_amiss = (back > _UNEXPLAINED) | (room < ON_A_STOP) & (at_first > -_CLEAR)
        for joint in np.flatnonzero(
            is_amiss & (np.abs(offsets) > _FALLEN) & self._pulled.any(axis=0)
        ).tolist():
            names = " or ".join(np.array(rig.names)[offsets[joint] * rig.limits.pulls[:, joint] < 0])
            fact = f"{robot.joint_names[joint]} has run {abs(offsets[joint]):.2f} rad from its standing pose"
            rig.report(
                "loose_muscle", f"{fact}, though {names} should hold it: look for a muscle that is off."
            )

    def proven_scales(self) -> list[int]:
        """Return the channels whose sensors cannot be reading far too low. Friction, ties or stops may hide that."""
        now, found = np.linalg.norm(self.misfits()), []
        for sensor in self.waves:
            channel = int(np.argmax(self.sensors == sensor))
            change = self._change(channel, _FAR_OFF * self.pressures[..., sensor])
            found += (
                [channel]
                if np.linalg.norm(self.misfits(change=change)) ** 2 > now**2 + (_CLEAR / 2) ** 2
                else []
            )
        return found

    def _scale_of(self, row: int, channel: int) -> tuple[float, int, float, Array] | None:
        """If a wrong scale explains a wave, return the misfit that is left, the wave, the scale and its torques."""
        own = np.arange(len(self.waves)) == row
        near = (self._pulled[np.argsort(self.sensors)[self.waves]] & self._pulled[channel]).any(axis=1)
        if np.linalg.norm((now := self.misfits())[near]) < _CLEAR / 2:
            return None
        changes = [self._change(channel, gain * self.pressures[..., self.waves[row]]) for gain in _GAINS]
        left = np.array([self.misfits(change=change) for change in changes])
        best = np.linalg.norm(left, axis=1).argmin()
        # The channel stiffens its joints in its neighbours' waves too, but another wrong scale may spoil those.
        sizes = [(np.linalg.norm(now[rows]), np.linalg.norm(left[best, rows])) for rows in (own, near)]
        is_explained = any(before > max(2 * after, _CLEAR / 2) for before, after in sizes)
        if not is_explained or _SOUND[0] < _GAINS[best] < _SOUND[1]:
            return None
        return float(np.linalg.norm(left[best])), row, float(_GAINS[best]), changes[best]


def _points(values: Array) -> Array:
    return values.reshape(_POINTS, _TICKS, *values.shape[1:]).mean(axis=1)
