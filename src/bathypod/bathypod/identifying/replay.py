"""Cuts a recorded run into short pieces, and plays each piece's commands to a simulated robot.

No controller is run, so it does not matter which one made the recording. Each piece starts from the state that was
measured, so errors cannot build up; and its start is not compared, since that state is not all known.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from bathypod.base.compiled import bind, kernel
from bathypod.base.errors import ComputationError, InputError
from bathypod.base.records import Array, Indices
from bathypod.base.stages import Stage, repeater
from bathypod.base.vectors import copy, quaternion_rotation, roll_pitch_yaw
from bathypod.devices.bus import MUSCLES, POSITIONS
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.loop.problems import listed
from bathypod.messages.imu import ImuMounts
from bathypod.messages.reading import array_of, by_name
from bathypod.messages.topics import COMMANDS, harmless
from bathypod.recording.bag import Bag
from bathypod.recording.recorded_run import JOINTS, RecordedRun
from bathypod.robot.description import Robot
from bathypod.sim.series import Recorder, Series
from bathypod.sim.simulator import Simulator

SIGNALS = {
    "angle": "rad",
    "pressure": "Pa",
    "torque": "N m",
    "foot force": "N",
    "tilt": "rad",
    "velocity": "m/s",
    "tracked velocity": "m/s",
}
"""With their units. The last is from a tracker, or the simulator's truth, and so is never late."""
COMPARED, LATEST = 300, 20
"""Ticks: of each piece, and of the longest delay."""

_WARM_UP = 400
"""Ticks in which a walker forgets how its feet first sat in the ground. A rig has no such thing to forget."""
_LONGEST = 900.0
"""Seconds of a bag that are read."""
_SILENCE = 0.2
_SMOOTHING = 1.5, 6.0
"""Ticks; the second for the feet's forces. A footfall's exact moment says less than its size."""


@dataclass(frozen=True)
class Piece:
    """Each array has a row for each tick."""

    bag: Path
    commands: Array
    """The joints' targets, or else the channels' pressures."""
    signals: dict[str, Array]
    yaw: float


def read_pieces(path: Path, robot: Robot) -> list[Piece]:
    """Of the time in which its gate is active, if it has one."""
    bag = Bag(path)
    commanded = bag.find(bag.namespace(None), COMMANDS.joints) if robot.settings.motors else None
    run = RecordedRun(bag, targets=commanded.topic.name if commanded else None)
    streams = _streams(run, robot)
    for needed, what in (("angle", "the joints' angles"), ("commands", "the commands to the actuators")):
        if needed not in streams:
            names = (
                robot.joint_names
                if needed == "angle" or robot.settings.motors
                else robot.muscles.channel_names
            )
            raise InputError(f"{path}: it lacks {what}, by the file's names: {listed(names)}")
    if not robot.settings.fixed_base and "tilt" not in streams:
        raise InputError(f"{path}: it lacks imu/data, which a robot that is not bolted down needs")
    pieces, (times, active) = [], streams.pop("active", (np.array([-math.inf]), np.ones((1, 1))))
    count = COMPARED + (LATEST if robot.settings.fixed_base else _WARM_UP)
    start = max(streams["commands"][0][0], streams["angle"][0][0])
    while (ticks := start + CONTROL_PERIOD * np.arange(count))[-1] <= streams["angle"][0][-1]:
        held = [np.searchsorted(each, ticks + 1e-4, "right") - 1 for each in (times, streams["commands"][0])]
        heard = {name: each for name, each in streams.items() if _is_heard(each[0], ticks)}
        if not (
            active[held[0][-COMPARED - LATEST :]].all()
            and held[0][-COMPARED - LATEST] >= 0
            and {"angle", "commands"} <= heard.keys()
        ):
            start += 10 * CONTROL_PERIOD
            continue
        signals = {
            name: np.column_stack([np.interp(ticks, each[0], column) for column in each[1].T])
            for name, each in heard.items()
        }
        yaw = signals.pop("yaw", np.zeros(1)).item(0)
        pieces.append(
            Piece(
                path, streams["commands"][1][held[1]], {n: signals[n] for n in SIGNALS if n in signals}, yaw
            )
        )
        start += COMPARED * CONTROL_PERIOD
    return pieces


def _is_heard(times: Array, ticks: Array) -> bool:
    return bool(
        np.diff(np.r_[ticks[0], times[(ticks[0] < times) & (times < ticks[-1])], ticks[-1]]).max() < _SILENCE
    )


def _streams(run: RecordedRun, robot: Robot) -> dict[str, tuple[Array, Array]]:
    """The times and the rows of each signal. A value that a message leaves out is its last."""
    rows: dict[str, dict[float, Array]] = defaultdict(dict)
    last: dict[str, Array] = {}
    joints, channels, feet = robot.joint_names, robot.muscles.channel_names, [leg.foot for leg in robot.legs]
    is_free = not robot.settings.fixed_base
    mounts = ImuMounts.of(robot.skeleton, f"{harmless(run.namespace)}/".lstrip("/"))
    for time, role, topic, message in run.messages():
        found: dict[str, Array] = {}
        if role == JOINTS and topic == run.joints.measured:
            names = run.joints.names_in(topic, message)
            found = {
                "angle": by_name(joints, names, message.position),
                "torque": by_name(joints, names, message.effort),
            }
        elif role == JOINTS and topic == run.joints.targets and robot.settings.motors:
            found = {"commands": by_name(joints, run.joints.names_in(topic, message), message.position)}
        elif role in ("muscles/pressures", COMMANDS.muscles) and channels:
            found = {
                "commands" if role == COMMANDS.muscles else "pressure": by_name(
                    channels, message.names, message.pascals
                )
            }
        elif role == "safety/state":
            found = {"active": np.array([float(message.state == "active")])}
        elif role == "feet/forces" and is_free:
            found = {"foot force": by_name(feet, message.names, message.newtons)}
        elif role == "imu/data" and is_free and (imu := mounts.at_root(message)):
            rpy = np.array(roll_pitch_yaw(quaternion_rotation(*imu.orientation.tolist())))
            found = {"tilt": rpy[:2], "yaw": np.unwrap([last.get("yaw", rpy[2:]).item(), rpy[2]])[1:]}
        elif role == "velocity" and is_free:
            found = {"velocity": mounts.velocity_at_root(message)}
        elif (
            role == "odom" and is_free and not any(message.twist.covariance)
        ):  # Any other is only an estimate.
            found = {"tracked velocity": array_of(message.twist.twist.linear)}
        for name, values in found.items():
            last[name] = np.where(np.isfinite(values), values, last.get(name, np.nan))
            if len(values) and np.isfinite(last[name]).all():
                rows[name][time] = last[name]
        if time > _LONGEST:
            break
    return {
        name: (np.array(sorted(each)), np.array([each[t] for t in sorted(each)]))
        for name, each in rows.items()
    }


def replay(robot: Robot, pieces: list[Piece], delay: float) -> list[dict[str, Array]]:
    """What its sensors would read in the compared part of each piece, `delay` seconds late. NaN if it fails."""
    simulator, late, found = Simulator(robot), delay / CONTROL_PERIOD, []
    commands, count = np.zeros_like(pieces[0].commands), np.zeros(1, int)
    bus = simulator.bus.commands
    bus.given[:], bus.given[POSITIONS if robot.settings.motors else MUSCLES] = False, True
    feed = bind(_feed, commands, count, bus.positions if robot.settings.motors else bus.muscle_pressures)
    for piece in pieces:
        simulator.reset()
        _pose(simulator, piece, late)
        commands[:], count[:], recorder = (
            piece.commands,
            0,
            Recorder(simulator, len(commands) * CONTROL_PERIOD, ()),
        )
        try:
            repeater(
                [recorder.stage, Stage(feed), *simulator.advancing()], bind(_is_played, commands, count)
            )()
        except ComputationError:
            found.append(
                {name: np.full_like(compared(name, each), np.nan) for name, each in piece.signals.items()}
            )
            continue
        series = recorder.finish()
        assert series is not None
        sensed = _sensed(series, len(robot.muscles.channel_names))
        found.append(
            {
                name: compared(name, sensed[name], late * (name != "tracked velocity"))
                for name in piece.signals
            }
        )
    return found


def compared(name: str, rows: Array, late: float = 0.0) -> Array:
    """The part of a piece's signal that counts, smoothed, and as it would be read this many ticks late."""
    whole = math.floor(late)
    newer, older = (rows[: len(rows) - each][-COMPARED:] for each in (whole, whole + 1))
    return gaussian_filter1d(
        newer + (late - whole) * (older - newer), _SMOOTHING[name == "foot force"], axis=0
    )


def _pose(simulator: Simulator, piece: Piece, late: float) -> None:
    """As it was at the piece's start, by a parabola through the readings around that moment."""

    def then(name: str, size: int) -> tuple[Array, Array]:
        rows = piece.signals.get(name, np.zeros((len(piece.commands), size)))
        first = max(round(late) - 3, 0)
        _, rate, value = np.polyfit(np.arange(first, first + 8) - late, rows[first : first + 8], 2)
        return value, rate / CONTROL_PERIOD

    robot = simulator.robot
    (angles, rates), (tilt, spin) = then("angle", 0), then("tilt", 2)
    angles = np.clip(angles, robot.skeleton.joints["lower"], robot.skeleton.joints["upper"])
    velocity = then("velocity" if "velocity" in piece.signals else "tracked velocity", 3)[0]
    rotation = Rotation.from_euler("xyz", rpy := np.r_[tilt, piece.yaw])
    simulator.place(None, rpy, angles)
    simulator.set_motion(rotation.apply(velocity), rotation.apply(np.r_[spin, 0.0]), rates)
    if robot.muscles.names:
        pressures = then("pressure", 0)[0] if "pressure" in piece.signals else piece.commands[0]
        simulator.set_pressures(np.maximum(pressures, 0.0))


def _sensed(series: Series, channels: int) -> dict[str, Array]:
    rotations = Rotation.from_quat(series.columns("qx", "qy", "qz", "qw"))
    velocity = rotations.inv().apply(series.columns("vx", "vy", "vz"))
    return {
        "angle": series.group("angle"),
        "pressure": series.group("pressure")[:, :channels],
        "torque": series.group("torque"),
        "foot force": series.group("foot_force"),
        "tilt": series.columns("roll", "pitch"),
        "velocity": velocity,
        "tracked velocity": velocity,
    }


@kernel
def _feed(commands: Array, count: Indices, given: Array) -> bool:
    copy(commands[count[0]], given)
    count[0] += 1
    return False


@kernel
def _is_played(commands: Array, count: Indices) -> bool:
    return count[0] == len(commands)
