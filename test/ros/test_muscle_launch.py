"""The default launch: the muscle robot on all its nodes."""

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseWithCovarianceStamped, Twist, Vector3, Vector3Stamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import JointState
from test.ros.conftest import QUICK

from bathypod.base.vectors import quaternion_rotation
from bathypod.experiments.walk import walk
from bathypod.messages.reading import array_of, seconds
from bathypod.robot.description import load_robot
from bathypod_msgs.msg import Allocation, Pressures, Stability

RATES = {
    "joint_states": (JointState, 100),
    "joint_targets": (JointState, 100),
    "muscles/pressure_requests": (Pressures, 100),
    "muscles/pressure_commands": (Pressures, 100),
    "muscles/allocation": (Allocation, 10),
    "stability": (Stability, 20),
    "bellows/tip": (PoseWithCovarianceStamped, 100),
    "odom": (Odometry, 100),
}


def neck_angles(message):
    return [message.position[message.name.index(f"neck{joint}")] for joint in (1, 2, 3)]


def test_every_node_keeps_its_rate_and_it_walks_at_the_speed_of_walk(ros):
    ros.host("sim.launch.py", set=QUICK)
    heard = {topic: ros.listen(kind, topic, qos=2000) for topic, (kind, _) in RATES.items()}
    ros.stream("cmd_vel", Twist(linear=Vector3(x=0.15)))
    posture, aim = ros.publisher(JointState, "posture"), ros.publisher(Vector3Stamped, "bellows/aim")

    def now():
        return seconds(heard["odom"][-1].header.stamp) if heard["odom"] else 0.0

    ros.spin_until(lambda: now() > 6)
    posture.publish(JointState(name=["neck2"], position=[0.2]))
    aim.publish(Vector3Stamped(vector=Vector3(x=0.2, z=1.0)))
    ros.spin_until(lambda: now() > 7.3)

    for topic, (_, rate) in RATES.items():
        stamps = {seconds(message.header.stamp) for message in heard[topic]}
        assert sum(3 <= stamp < 6 for stamp in stamps) / 3 == pytest.approx(rate, rel=0.1), topic
    track = [(seconds(message.header.stamp), message.pose.pose.position.x) for message in heard["odom"]]
    halfway, end = np.interp([3, 6], *np.transpose(track))
    assert (end - halfway) / 3 == pytest.approx(
        walk(load_robot("muscle", [QUICK]), 0.15, duration=6).speed, rel=0.05
    )
    assert {chain.verdict for chain in heard["stability"][-1].chains} == {"stable"}
    assert neck_angles(heard["joint_states"][-1]) == pytest.approx([0, 0.2, 0], abs=0.04)
    tip = heard["bellows/tip"][-1].pose.pose.orientation
    direction = np.array(quaternion_rotation(*array_of(tip), tip.w))[:, 2]
    assert direction / direction[2] == pytest.approx([0.2, 0, 1], abs=0.02)


def test_without_the_guard_the_scenario_buckles_the_neck_and_the_monitor_warns_first(ros):
    ros.host("sim.launch.py", scenario="buckle", guard="false")
    states, reports = ros.listen(JointState, "joint_states"), ros.listen(DiagnosticArray, "/diagnostics")

    def deflection():
        return max(map(abs, neck_angles(states[-1])))

    def alarmed():
        return any(
            "neck" in s.name and s.level == DiagnosticStatus.ERROR
            for report in reports
            for s in report.status
        )

    ros.spin_until(lambda: states and seconds(states[-1].header.stamp) > 3.5)
    reports.clear()
    ros.spin_until(alarmed)
    assert deflection() < 0.1
    ros.spin_until(lambda: deflection() > 0.3)
