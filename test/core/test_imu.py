"""A sensor's readings are made from the root's true motion, by rotation matrices."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bathypod.base.errors import InputError
from bathypod.control.sensor_merger import SensorMerger
from bathypod.devices.signals import Imu, Sensors
from bathypod.messages.imu import ImuMounts
from bathypod.messages.reading import take_sensor
from bathypod.messages.writing import Writer
from bathypod.recording.definitions import BagTypes
from bathypod.robot.description import load_robot
from bathypod.robot.skeleton import parse_skeleton

MOTOR = load_robot("motor")
WRITER = Writer(BagTypes(), MOTOR)
MOUNTS = {
    "base_link": (0, 0, 0),
    "under": (np.pi, 0, 0),
    "askew": (0.3, -1.1, 2.0),
    "imu_ned": (np.pi, 0, 0.5),
}
ROOT, SPIN = Rotation.from_euler("xyz", [0.2, -0.3, 2.5]).as_matrix(), np.array([0.1, 0.2, -0.3])
NED = np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1]])


@pytest.fixture(scope="module")
def skeleton():
    links = "".join(
        f'<link name="{name}"/><joint name="{name}_mount" type="fixed"><parent link="base_link"/>'
        f'<child link="{name}"/><origin xyz="0.1 0 0" rpy="{" ".join(map(str, rpy))}"/></joint>'
        for name, rpy in list(MOUNTS.items())[1:]
    )
    return parse_skeleton(
        load_robot("motor").skeleton.urdf.replace("</robot>", f"{links}</robot>"), "imu.urdf"
    )


def reading(link, frame=None, ned=False, jolt=0.0):
    mount = Rotation.from_euler("xyz", MOUNTS[link]).as_matrix()
    orientation = Rotation.from_matrix((NED if ned else np.eye(3)) @ ROOT @ mount).as_quat()
    imu = Imu(orientation, mount.T @ SPIN, (ROOT @ mount).T @ [0, 0, 9.81 + jolt])
    message = dict(WRITER.sensors(WRITER.stamp(0), Sensors(0, np.zeros(8), imu=imu)))["imu/data"]
    message.header.frame_id = link if frame is None else frame
    return message


@pytest.mark.parametrize(
    "message",
    [
        reading("base_link"),
        reading("base_link", frame=""),
        reading("under"),
        reading("askew", frame="left/askew"),
        reading("imu_ned", ned=True),
    ],
    ids=lambda message: message.header.frame_id,
)
def test_every_mount_gives_the_roots_motion(skeleton, message):
    imu = ImuMounts.of(skeleton, "left/").at_root(message)
    assert Rotation.from_quat(imu.orientation).as_matrix() == pytest.approx(ROOT)
    assert imu.angular_velocity == pytest.approx(SPIN)
    assert ROOT @ imu.linear_acceleration == pytest.approx([0, 0, 9.81])


@pytest.mark.parametrize("frame", ["imu_link", "under_ned", "lf_leg", "right/base_link"])
def test_a_frame_that_is_unknown_or_moves_is_refused(skeleton, frame):
    with pytest.raises(InputError, match=f"'{frame}', which is no link fixed to base_link"):
        ImuMounts.of(skeleton, "left/").at_root(reading("base_link", frame))


@pytest.mark.parametrize(
    "message", [reading("under", ned=True), reading("imu_ned")], ids=["unnamed", "misnamed"]
)
def test_the_accelerometer_shows_a_world_that_is_not_as_its_name_says(skeleton, message):
    with pytest.raises(InputError, match="gravity the wrong way up"):
        ImuMounts.of(skeleton).at_root(message)


def test_a_jolt_is_not_taken_for_another_world(skeleton):
    mounts = ImuMounts.of(skeleton)
    assert all(mounts.at_root(reading("under", jolt=jolt)) for jolt in [0.0] + [-500.0] * 20)


@pytest.mark.parametrize("has_zeros", [False, True])
def test_an_imu_that_gives_no_orientation_is_told_to_get_a_filter(skeleton, has_zeros):
    message = reading("base_link")
    if has_zeros:
        message.orientation.x = message.orientation.y = message.orientation.z = message.orientation.w = 0.0
    else:
        message.orientation_covariance = np.r_[-1.0, np.zeros(8)]
    with pytest.raises(InputError, match="needs a filter"):
        take_sensor(SensorMerger(MOTOR), ImuMounts.of(skeleton), "imu/data", message, 0.0)


def log_reading(frame, velocity):
    message = dict(WRITER.sensors(WRITER.stamp(0), Sensors(0, np.zeros(8), velocity=velocity)))["velocity"]
    message.header.frame_id = frame
    return message


@pytest.mark.parametrize("link", ["under", "askew"])
def test_a_doppler_log_is_turned_to_the_roots_axes_and_loses_what_its_lever_arm_adds(skeleton, link):
    velocity, step = np.array([0.3, -0.1, 0.05]), 1e-7
    moved = step * velocity + Rotation.from_rotvec(step * SPIN).apply([0.1, 0, 0]) - [0.1, 0, 0]
    measured = Rotation.from_euler("xyz", MOUNTS[link]).inv().apply(moved / step)
    merger, mounts = SensorMerger(MOTOR), ImuMounts.of(skeleton)
    take_sensor(merger, mounts, "imu/data", reading("under"), 0.0)
    take_sensor(merger, mounts, "velocity", log_reading(link, measured), 0.0)
    assert merger.read(0.0).velocity == pytest.approx(velocity, abs=1e-6)


def test_the_lever_arm_does_not_hide_that_a_log_repeats_itself_or_gives_zeros(skeleton):
    mounts = ImuMounts.of(skeleton)
    first = mounts.velocity_at_root(log_reading("under", np.ones(3)))
    mounts.at_root(reading("under"))
    assert np.array_equal(mounts.velocity_at_root(log_reading("under", np.ones(3))), first)
    assert not mounts.velocity_at_root(log_reading("under", np.zeros(3))).any()


@pytest.mark.parametrize("frame", ["dvl_link", "odom", "lf_leg"])
def test_a_doppler_log_in_a_frame_that_is_unknown_or_moves_is_refused(skeleton, frame):
    with pytest.raises(InputError, match=f"velocity is in the frame '{frame}'"):
        ImuMounts.of(skeleton).velocity_at_root(log_reading(frame, np.ones(3)))
