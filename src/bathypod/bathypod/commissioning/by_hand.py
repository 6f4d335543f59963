"""What is found with the supply shut: the sensors' zeros, the encoders' signs and the IMU's mounting."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from bathypod.base.records import Array
from bathypod.commissioning.rig import AbortError, Rig, Rows
from bathypod.commissioning.tasks import Task
from bathypod.devices.signals import measured_joints

_TURN, _PITCH = 0.2, -0.35
"""The operator turns each joint by the first angle, and raises the nose by the second."""
_BY_EYE = 0.05
"""A joint is posed, and the body levelled, within this many radians. A smaller error is taken to be the operator's."""
_HEADING_BY_EYE = 0.15
_MOST_SCALE = 1.3
"""The operator turns a joint within this factor of what is asked."""
_MOST_ZERO = 0.15
"""A vented channel that reads more than this share of its rating has more wrong than its zero."""
_SETTLING, _SAMPLING = 0.15, 0.2


def find_zeros(rig: Rig) -> None:
    """Find the pressure sensors' zeros and their noise."""
    rig.wait(0.5)
    rows = rig.sample(1.0)
    heard, pressures = np.isfinite(rig.readings(rows, "pressures")).mean(axis=0), rig.log(rows).pressures
    zeros, rig.noise[:] = pressures.mean(axis=0), pressures.std(axis=0)
    for channel, name in enumerate(rig.names):
        if heard[channel] < 0.5:
            rig.report("silent_sensor", f"The pressure sensor of {name} is not heard.", name)
            if rig.plant.is_real:  # Its driver sends nothing until it has heard them all.
                raise AbortError
        elif abs(zeros[channel]) > _MOST_ZERO * rig.specs["rating"][channel]:
            fact = f"{name} reads {zeros[channel] / 1e3:.0f} kPa while it should be vented"
            rig.report(
                "unsound_sensor", f"{fact}: it does not vent, or its sensor or `reference` is wrong.", name
            )
        else:
            continue
        zeros[channel] = 0.0
        rig.isolate(channel)
    is_clear = np.abs(zeros) > 4 * rig.noise / np.sqrt(len(rows))
    rig.wiring = replace(rig.wiring, zeros=np.round(zeros * is_clear, -2))


def pose(rig: Rig, sentence: str, angles: Array) -> Rows:
    """Have all the joints held at these angles, and return the rows of a moment's rest there."""
    rig.held = np.ones(len(angles), bool)
    rig.ask(Task("hold", sentence, joints=rig.held, angles=angles))
    rig.wait(_SETTLING)
    return rig.sample(2 * _SAMPLING)


def check_encoders(rig: Rig) -> None:
    """Find each joint's encoder, with its sign and its zero, and the encoders' noise."""
    robot, limits, names = rig.robot, rig.robot.skeleton.joints, rig.robot.joint_names
    if not names:
        return
    standing = pose(rig, "Hold the rig in its standing pose, as truly as you can.", robot.stand)
    still = rig.readings(standing, "positions")
    start, wiring, needed = np.median(still, axis=0), rig.wiring, measured_joints(robot)
    for joint in np.flatnonzero(limits["upper"] - limits["lower"] > 2 * _BY_EYE).tolist():
        if joint in needed or (np.isfinite(start[joint]) and rig.limits.pulls[:, joint].any()):
            _turn_joint(rig, joint, start)
    if rig.names:
        pose(rig, "Tie or clamp every joint in the standing pose.", robot.stand)
    for joint in np.flatnonzero(rig.measured).tolist():
        if wiring.encoders[joint] in np.delete(wiring.encoders, joint):
            sentence = (
                f"{names[joint]} moves the encoder of {names[wiring.encoders[joint]]}, as another joint does."
            )
            rig.report("unsound_encoder", sentence, names[joint])
            rig.measured[joint] = False
    if len(set(wiring.encoders)) < len(names):
        rig.measured &= wiring.encoders == np.arange(len(names))
        wiring.encoders[:] = range(len(names))
    errors = np.where(rig.measured, wiring.angles(start) - robot.stand, 0.0)
    wiring.angle_zeros[:] = np.round(errors * (np.abs(errors) > _BY_EYE), 3)
    jitter = np.diff(still[:, wiring.encoders[rig.measured]], axis=0)
    rig.angle_noise = float(np.sqrt(np.nanmean(jitter**2) / 2)) if rig.measured.any() else 0.0


def _turn_joint(rig: Rig, joint: int, start: Array) -> None:
    robot, name = rig.robot, rig.robot.joint_names[joint]
    room = np.array([robot.skeleton.joints[end][joint] for end in ("upper", "lower")]) - robot.stand[joint]
    turn = np.clip(0.8 * room[np.abs(room).argmax()], -_TURN, _TURN)
    size = (
        f"{abs(turn) * 1e3:.0f} mm"
        if robot.skeleton.bodies["prismatic"][joint + 1]
        else f"{np.degrees(abs(turn)):.0f}°"
    )
    way = f"the {'positive' if turn > 0 else 'negative'} way of its axis in the URDF"
    if (pulls := turn * rig.limits.pulls[:, joint]).max(initial=0.0) > 0:
        way = f"the way that {rig.names[pulls.argmax()]} pulls it"
    sentence = f"From the standing pose, move only {name} by {size}, as measured, {way}, and hold it."
    with rig.recording() as rows:
        there = pose(rig, sentence, robot.stand + turn * (np.arange(len(start)) == joint))
    moves = np.nan_to_num((np.median(rig.readings(there, "positions"), axis=0) - start) / turn)
    follows = (np.abs(moves) > 1 / _MOST_SCALE) & (np.abs(moves) < _MOST_SCALE)
    encoder = joint if follows[joint] else np.abs(np.abs(moves) - 1).argmin()
    if not follows[encoder]:
        seen = f"moved by {moves[joint] * turn:z.2f} rad" if np.isfinite(start[joint]) else "is not heard"
        doubt = (
            ", unless the joint is seized" if abs(moves[joint]) < 0.25 and np.isfinite(start[joint]) else ""
        )
        fact = f"{name} was to be moved by {turn:.2f} rad, and its encoder {seen}"
        rig.report("unsound_encoder", f"{fact}: that is broken or on a wrong scale{doubt}.", name)
        return
    rig.measured[joint], rig.wiring.encoders[joint], rig.wiring.signs[joint] = (
        True,
        encoder,
        np.sign(moves[encoder]),
    )
    angles, rates = (rig.readings(rows, sensor)[:, encoder] for sensor in ("positions", "velocities"))
    travel = np.trapezoid(rates, rig.log(rows).times)
    # Rates that are right though their angle is reversed are sound too.
    if min(abs(travel - (angles[-1] - angles[0])), abs(travel - turn)) > 0.5 * abs(turn):
        rig.report("unsound_encoder", f"The rate of {name} does not agree with its angle.", name)


def check_imu(rig: Rig, is_expected: bool) -> bool:
    """Find the IMU's mounting by the TRIAD method, from where it sees "up" when level and with the nose raised.

    Say whether there is a sound IMU.
    """
    if np.isnan(rig.readings(rig.sample(_SAMPLING), "orientation")).all():
        if is_expected:
            rig.report("silent_sensor", "The IMU is not heard.", "imu")
        return False
    poses = []
    for pitch, sentence in ((0.0, "Level the body."), (_PITCH, "Raise the nose by about 20°, with no roll.")):
        with rig.recording() as rows:
            rig.ask(Task("tilt", sentence, pitch=pitch))
            rig.wait(_SETTLING)
            poses.append(rig.sample(3 * _SAMPLING))
    rig.ask(Task("tilt", "Set the body level on its stand again."))
    ups = np.array([_up(rig.readings(each, "orientation")) for each in poses])
    felt = np.array([rig.readings(each, "linear_acceleration").mean(axis=0) for each in poses])
    spun = np.trapezoid(rig.readings(rows, "angular_velocity"), rig.log(rows).times, axis=0)
    turned, gravity = np.cross(ups[1], ups[0]), rig.robot.settings.gravity
    for is_wrong, fact in (
        (
            not 0.4 < np.linalg.norm(turned) / abs(_PITCH) < 2,
            "orientation did not follow as the nose was raised",
        ),
        (
            np.abs(felt - gravity * ups).max() > 0.1 * gravity,
            "accelerometer does not agree with its orientation",
        ),
        (np.linalg.norm(spun - turned) > 0.5 * abs(_PITCH), "gyroscope does not agree with its orientation"),
    ):
        if is_wrong:
            rig.report("unsound_imu", f"The IMU's {fact}.", "imu")
            return False
    wanted = Rotation.from_euler("y", [[0.0], [-_PITCH]]).apply((0, 0, 1))
    mount = Rotation.align_vectors(wanted, ups, weights=[np.inf, 1])[0]
    square = Rotation.create_group("O")
    nearest = square[(mount * square.inv()).magnitude().argmin()]
    error = (mount * nearest.inv()).as_rotvec()
    error *= np.repeat([np.hypot(*error[:2]) > _BY_EYE, abs(error[2]) > _HEADING_BY_EYE], [2, 1])
    rig.wiring = replace(rig.wiring, imu=(Rotation.from_rotvec(error) * nearest).as_matrix())
    return True


def _up(orientations: Array) -> Array:
    """Return the world's z in the sensor's axes."""
    heard = orientations[np.linalg.norm(orientations, axis=1) > 0.5]
    return Rotation.from_quat(heard).mean().inv().apply((0, 0, 1)) if len(heard) else np.zeros(3)
