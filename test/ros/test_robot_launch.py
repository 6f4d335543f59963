"""A motor robot on the wall clock."""

import math
import subprocess

import numpy as np
import pytest
from geometry_msgs.msg import Twist, Vector3
from nav_msgs.msg import Odometry
from rclpy.time import Time
from sensor_msgs.msg import JointState
from std_msgs.msg import Header
from test.ros.conftest import QUICK, TIMEOUT

from bathypod.robot.description import load_robot

ROUGH = "sensors.angle_noise=0.002 sensors.rate_noise=0.02 sensors.delay=0.02 sensors.dropout=0.05"


def walk(ros, namespace):
    """Drives one robot until it has gone 0.1 m."""
    track, commands = ros.heard[f"{namespace}/odom"], ros.publisher(Twist, f"{namespace}/cmd_vel")
    ros.spin_until(lambda: track)
    goal = track[-1].pose.pose.position.x + 0.1
    cancel = ros.every(0.1, lambda: commands.publish(Twist(linear=Vector3(x=0.2))))
    ros.spin_until(lambda: track[-1].pose.pose.position.x > goal)
    cancel()


def test_only_its_own_operator_moves_a_real_robot(ros, gate, tmp_path):
    robot = load_robot("motor")
    real = ros.launch("robot.launch.py", robot="motor", set=f"{QUICK} {ROUGH}", rehearse=True)
    simulation = ros.launch("sim.launch.py", robot="motor", record=tmp_path / "bag")
    commands = ros.listen(JointState, "hardware/rehearsal/_joint_commands")
    track = ros.listen(Odometry, "hardware/odom/truth")
    estimate = ros.listen(Odometry, "hardware/odom")
    ros.listen(Odometry, "/odom")

    ros.spin_until(lambda: track and gate.is_now("disarmed") and ros.call("/arm").success)
    ros.spin_for(0.3)
    assert not commands
    gate.arm()
    assert not ros.node.count_publishers("hardware/_joint_commands")
    since = len(commands)
    walk(ros, "")
    assert ros.call("/estop").success
    assert ros.call("/reset").success
    simulation.assert_exits_cleanly()
    played = ros.listen(Twist, "/cmd_vel")
    options = "--rate", 5, "--loop", "--disable-keyboard-controls"
    player = ros.start("ros2", "bag", "play", *options, tmp_path / "bag")
    ros.spin_until(lambda: played)
    ros.spin_for(1)
    player.kill()
    assert gate.is_now("active")
    assert np.abs(np.array([command.position for command in commands[since:]]) - robot.stand).max() < 0.05

    walk(ros, "hardware")
    standing = track[-1].pose.pose.position.z
    assert estimate[-1].pose.pose.position.x == pytest.approx(track[-1].pose.pose.position.x, abs=0.07)
    assert estimate[-1].pose.covariance[0] > 0 == track[-1].pose.covariance[0]
    assert ros.call("hardware/estop").success
    assert "reset" in ros.call("hardware/arm").message
    gate.arm()
    controllers = real.child("gait_generator")
    controllers.kill()
    assert gate.stop_after(ros.now(), "joint_targets is stale") == TIMEOUT
    assert track[-1].pose.pose.position.z > 0.8 * standing
    gate.wait_for_report("key='problem_now', value='none'")  # It has been started again.

    before = len(real.output)
    assert ros.stop(real) == 0
    assert "process has died" not in real.output[before:]
    assert "Traceback" not in real.output
    assert track[-1].pose.pose.position.z < 0.5 * standing


def test_two_namespaced_robots_do_not_interfere(ros):
    for name in ("left", "right"):
        ros.host("sim.launch.py", robot="motor", namespace=name)
    left, right = ros.listen(Odometry, "left/odom"), ros.listen(Odometry, "right/odom")
    ros.spin_until(lambda: right and right[-1].header.stamp.sec > 0)
    walk(ros, "left")
    assert ros.call("right/estop").success
    walk(ros, "left")
    assert abs(right[-1].pose.pose.position.x) < 0.01
    assert (left[-1].child_frame_id, right[-1].header.frame_id) == ("left/base_link", "right/odom")


def test_odd_joint_states_are_ordinary_and_bad_ones_stop_it(ros, gate, capfd):
    robot = load_robot("motor")
    names, angles, settings = robot.joint_names, robot.stand.tolist(), f"{QUICK} safety.require_imu=false"
    for name in ("safety_gate", "gait_generator"):
        ros.host_node(name, "/hardware", robot="motor", set=settings)
    commands = ros.listen(JointState, "hardware/_joint_commands")
    states, sent_at = ros.publisher(JointState, "hardware/joint_states"), []
    fast = JointState(
        name=["wheel", *names[3::-1]], position=[math.nan, *angles[3::-1]], velocity=[math.nan] * 5
    )
    slow, frozen = JointState(name=names[4:], position=angles[4:], effort=[math.inf]), []

    def send_slow():
        """With gaps of two thirds of the timeout, and stamped with the time since its board started."""
        if not frozen:
            slow.header.stamp.sec += 1
            sent_at.append(ros.now())
        states.publish(slow)

    def send_oddities():
        states.publish(JointState(position=angles))
        states.publish(JointState(name=names, velocity=angles[:2]))
        states.publish(JointState())

    ros.every(0.002, lambda: states.publish(fast))
    ros.every(0.1, send_slow)
    ros.every(0.2, send_oddities)
    gate.arm()
    since = len(commands)
    ros.spin_for(1.0)
    assert len(commands) - since == pytest.approx(100, abs=10)
    assert tuple(commands[-1].name) == names
    assert list(commands[-1].position) == pytest.approx(angles, abs=0.01)
    assert capfd.readouterr().err.count("safety_gate]: joint_states has no names") == 1

    frozen.append(True)
    assert gate.stop_after(sent_at[-1], "joint_states is stale: it repeats one stamp for rf_hip") == TIMEOUT
    frozen.clear()
    gate.arm()
    played = ros.publisher(JointState, "hardware/joint_targets")
    old = JointState(header=Header(stamp=Time(seconds=1e9).to_msg()), name=names, position=robot.lie.tolist())
    ros.every(0.05, lambda: played.publish(old))
    gate.wait_for_report("joint_targets has stamps from another time")
    gate.wait_for("holding")
    assert list(commands[-1].position) == pytest.approx(angles, abs=0.01)


def test_no_simulation_can_be_launched_on_the_hardwares_side():
    command = ["ros2", "launch", "bathypod_bringup", "sim.launch.py", "namespace:=left/hardware"]
    outcome = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert outcome.returncode != 0
    assert "kept for real robots" in outcome.stdout + outcome.stderr


def test_the_gate_never_arms_itself_there_and_no_driver_runs_elsewhere(ros):
    gate = ros.run("safety_gate", namespace="/hardware", robot="bellows", arm_at_start=True)
    driver = ros.run("array_regulators", robot="bellows")
    assert (gate.process.wait(120), driver.process.wait(120)) == (2, 2)
    assert "for simulation" in gate.output
    assert "only under hardware/" in driver.output
