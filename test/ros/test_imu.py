"""The simulator's IMU is passed on as a sensor that is mounted otherwise would report it."""

import numpy as np
import pytest
import yaml
from geometry_msgs.msg import Quaternion, Twist, Vector3
from nav_msgs.msg import Odometry
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Imu
from test.ros.conftest import xyz

from bathypod.messages.reading import array_of
from bathypod.robot.description import load_robot
from bathypod.settings.bundled import find_file

QUICK = "safety.timeout=1 safety.max_lost=1 safety.rise_time=1"
UPSIDE_DOWN = Rotation.from_euler("xyz", [np.pi, 0, 0.7])
NED = Rotation.from_matrix([[0, 1, 0], [1, 0, 0], [0, 0, -1]])


def rotation(turn):
    return Rotation.from_quat([*array_of(turn), turn.w])


def test_a_walker_says_that_it_has_no_imu_refuses_an_unknown_one_and_steers_by_a_ned_one(ros, gate, tmp_path):
    mount = (
        '<link name="imu_ned"/><joint name="imu_mount" type="fixed"><parent link="base_link"/>'
        f'<child link="imu_ned"/><origin rpy="{np.pi} 0 0.7"/></joint></robot>'
    )
    (tmp_path / "robot.urdf").write_text(load_robot("motor").skeleton.urdf.replace("</robot>", mount))
    file = tmp_path / "robot.yaml"
    file.write_text(yaml.safe_dump(yaml.safe_load(find_file("motor").read_text()) | {"urdf": "robot.urdf"}))
    nodes = [ros.run(name, "/hardware", robot=file, set=QUICK) for name in ("safety_gate", "gait_generator")]
    ros.run("simulator", "/hardware", robot=file, remap="imu/data:=true_imu")
    gate.arm()
    assert "imu/data has not been heard" in ros.call("hardware/arm").message
    assert "imu/data has not been heard" in nodes[0].output
    assert gate.wait_for_report("imu/data has not been heard").level == b"\x01"

    sensor, frames = ros.publisher(Imu, "hardware/imu/data"), ["imu_link"]

    def remount(message):
        message.header.frame_id = frames[-1]
        message.orientation = Quaternion(**xyz((NED * rotation(message.orientation) * UPSIDE_DOWN).as_quat()))
        for field in ("angular_velocity", "linear_acceleration"):
            setattr(
                message, field, Vector3(**xyz(UPSIDE_DOWN.inv().apply(array_of(getattr(message, field)))))
            )
        sensor.publish(message)

    ros.node.create_subscription(Imu, "hardware/true_imu", remount, 1)
    ros.spin_until(lambda: "'imu_link', which is no link fixed to base_link" in gate.fault)
    assert ros.call("hardware/reset").success
    assert "imu_link" in ros.call("hardware/arm").message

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
