"""The simulator's IMU and Doppler log are passed on as sensors that are mounted otherwise, or fail, would report."""

import numpy as np
import pytest
import yaml
from geometry_msgs.msg import PoseStamped, Quaternion, Twist, TwistStamped, Vector3
from nav_msgs.msg import Odometry
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Imu
from test.ros.conftest import QUICK, xyz

from bathypod.messages.reading import array_of
from bathypod.robot.description import load_robot
from bathypod.settings.bundled import find_file

UPSIDE_DOWN = Rotation.from_euler("xyz", [np.pi, 0, 0.7])
NED = Rotation.from_matrix([[0, 1, 0], [1, 0, 0], [0, 0, -1]])


def rotation(turn):
    return Rotation.from_quat([*array_of(turn), turn.w])


def start_with_mount(ros, folder, link, origin, remap, changes=""):
    """`motor`, with one more link on its root."""
    mount = (
        f'<link name="{link}"/><joint name="mount" type="fixed"><parent link="base_link"/>'
        f'<child link="{link}"/><origin {origin}/></joint></robot>'
    )
    (folder / "robot.urdf").write_text(load_robot("motor").skeleton.urdf.replace("</robot>", mount))
    file = folder / "robot.yaml"
    file.write_text(yaml.safe_dump(yaml.safe_load(find_file("motor").read_text()) | {"urdf": "robot.urdf"}))
    options = {"robot": str(file), "set": f"{QUICK} {changes}".strip()}
    ros.host_node("simulator", "/hardware", remap=remap, **options)
    ros.host_node("safety_gate", "/hardware", **options)
    ros.host_node("gait_generator", "/hardware", **options)


def test_a_walker_refuses_no_imu_a_raw_one_and_an_unknown_one_and_steers_by_a_ned_one(ros, gate, tmp_path):
    start_with_mount(ros, tmp_path, "imu_ned", f'rpy="{np.pi} 0 0.7"', "imu/data:=true_imu")
    gate.wait_for_report("imu/data has not been heard")
    assert not ros.call("hardware/arm").success

    sensor, frames = ros.publisher(Imu, "hardware/imu/data"), ["raw"]

    def remount(message):
        message.header.frame_id = frames[-1]
        message.orientation_covariance[0] = -1.0 if frames[-1] == "raw" else 0.0
        message.orientation = Quaternion(**xyz((NED * rotation(message.orientation) * UPSIDE_DOWN).as_quat()))
        for field in ("angular_velocity", "linear_acceleration"):
            setattr(
                message, field, Vector3(**xyz(UPSIDE_DOWN.inv().apply(array_of(getattr(message, field)))))
            )
        sensor.publish(message)

    ros.node.create_subscription(Imu, "hardware/true_imu", remount, 1)
    ros.spin_until(lambda: "needs a filter" in ros.call("hardware/arm").message)
    frames.append("imu_link")
    ros.spin_until(
        lambda: "'imu_link', which is no link fixed to base_link" in ros.call("hardware/arm").message
    )

    frames.append("imu_ned")
    gate.arm()
    assert ros.call("hardware/arm").message == "active"
    track = ros.listen(Odometry, "hardware/odom/truth")
    ros.stream("hardware/cmd_vel", Twist(linear=Vector3(x=0.2), angular=Vector3(z=0.1)))
    ros.spin_for(5)
    headings = [
        rotation(message.pose.pose.orientation).as_euler("xyz")[2] for message in (track[0], track[-1])
    ]
    assert np.diff(headings) == pytest.approx(0.45, abs=0.1)
    assert gate.is_now("active")


def test_it_walks_to_goals_by_a_log_in_its_makers_axes_and_by_its_legs_when_that_fails(
    ros, gate, tmp_path, capfd
):
    arm, origin = np.array([0.4, 0.0, -0.1]), f'xyz="0.4 0 -0.1" rpy="{np.pi} 0 0.7"'
    start_with_mount(ros, tmp_path, "dvl", origin, "velocity:=true_velocity", "sensors.velocity=true")
    track, estimate = (ros.listen(Odometry, f"hardware/{name}") for name in ("odom/truth", "odom"))
    log, goals = (
        ros.publisher(TwistStamped, "hardware/velocity"),
        ros.publisher(PoseStamped, "hardware/goal_pose"),
    )
    failure = {}

    def remount(message):
        spin = array_of(track[-1].twist.twist.angular) if track else np.zeros(3)
        measured = UPSIDE_DOWN.inv().apply(array_of(message.twist.linear) + np.cross(spin, arm))
        message.twist.linear = Vector3(**xyz(failure.get("reading", measured)))
        message.header.frame_id = failure.get("frame", "dvl")
        log.publish(message)

    def place(messages):
        return array_of(messages[-1].pose.pose.position)[:2]

    ros.node.create_subscription(TwistStamped, "hardware/true_velocity", remount, 1)
    gate.arm()
    for x, fault, report in (
        (0.3, {}, "at its goal"),
        (1.0, {"reading": np.zeros(3)}, "gives zeros"),
        (1.2, {"reading": np.full(3, -32.768)}, "cannot be true"),
        (1.4, {"frame": "dvl_link"}, "is silent"),
    ):
        failure, goal = fault, PoseStamped()
        goal.pose.position.x, goal.pose.position.y, goal.pose.orientation.w = x, 0.1, 0.0
        goals.publish(goal)
        assert gate.wait_for_report(report).level == (b"\x01" if fault else b"\x00")
        ros.spin_until(lambda x=x: np.linalg.norm(place(estimate) - (x, 0.1)) < 0.08)
        assert place(track) == pytest.approx(place(estimate), abs=0.12 if fault else 0.03)
    assert "'dvl_link', which is no link fixed to base_link" in capfd.readouterr().err
    assert gate.is_now("active")
