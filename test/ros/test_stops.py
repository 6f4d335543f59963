"""The emergency stop, the deadman, and what it takes to walk again."""

import shutil

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Twist, Vector3
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Bool
from test.ros.conftest import QUICK
from visualization_msgs.msg import MarkerArray

from bathypod.messages.reading import seconds
from bathypod.settings.bundled import find_file
from bathypod_msgs.msg import SafetyState
from bathypod_nodes.robot_node import LATCHED

FORWARD = Twist(linear=Vector3(x=0.2))


def distance(ros, track, duration):
    """Gone in this much of the robot's time."""
    ros.spin_until(lambda: track)
    start = track[-1]
    ros.spin_until(lambda: seconds(track[-1].header.stamp) > seconds(start.header.stamp) + duration)
    return track[-1].pose.pose.position.x - start.pose.pose.position.x


def walk_off(ros, track):
    """It must go 0.1 m within 2.5 s. Returns what ends the command."""
    start, stop = track[-1], ros.stream("hardware/cmd_vel", FORWARD)
    ros.spin_until(lambda: track[-1].pose.pose.position.x > start.pose.pose.position.x + 0.1, timeout=2.5)
    return stop


def test_the_emergency_stop_outlives_its_gate_launch_and_file(ros, gate, tmp_path):
    launch = ros.launch("robot.launch.py", robot="motor", record=tmp_path / "run", set=QUICK, rehearse=True)
    track, labels = (
        ros.listen(Odometry, "hardware/odom/truth"),
        ros.listen(MarkerArray, "hardware/markers/safety"),
    )
    button = ros.publisher(Bool, "hardware/estop", qos_profile_sensor_data)
    gate.arm()
    stop_walking = walk_off(ros, track)

    launch.child("recorder").kill()
    assert gate.wait_for_report("nothing is being recorded").level == DiagnosticStatus.WARN
    assert "active; the recorder is silent" in ros.call("hardware/arm").message
    ros.spin_until(lambda: "nothing is being recorded" in launch.output, timeout=5)

    button.publish(Bool(data=True))
    ros.spin_until(lambda: labels and labels[-1].markers[0].text == "holding\nemergency stop")
    assert "still says true" in ros.call("hardware/reset").message
    button.publish(Bool(data=False))
    launch.child("safety_gate").kill()
    gate.wait_for_report("safety_gate is silent")
    gate.forget()
    ros.spin_until(lambda: gate.fault == "emergency stop")
    assert "reset" in ros.call("hardware/arm").message
    assert launch.interrupt() == 0  # The new gate has commanded nothing, and there is no air.

    gate.forget()
    ros.host(
        "robot.launch.py",
        robot=shutil.copy(find_file("motor"), tmp_path / "renamed.yaml"),
        set=QUICK,
        rehearse=True,
    )
    ros.spin_until(lambda: gate.fault == "emergency stop")
    track.clear()
    gate.arm()
    assert not list((tmp_path / "home").rglob("*.estop"))
    assert abs(distance(ros, track, 1.5)) < 0.02
    stop_walking()
    ros.spin_for(0.7)
    walk_off(ros, track)


def test_a_simulation_walks_only_while_the_deadman_is_held_and_after_a_stop_only_on_a_fresh_command(ros):
    ros.host("sim.launch.py", robot="motor", set="safety.deadman=0.5")
    track, states = ros.listen(Odometry, "odom"), ros.listen(SafetyState, "safety/state", LATCHED)
    command, held = Twist(linear=Vector3(x=0.2)), Bool(data=False)
    commands, deadman = ros.publisher(Twist, "cmd_vel"), ros.publisher(Bool, "deadman")
    ros.node.create_subscription(Odometry, "odom", lambda _: commands.publish(command), 1)
    holder = ros.node.create_subscription(Odometry, "odom", lambda _: deadman.publish(held), 1)
    assert distance(ros, track, 0.5) == pytest.approx(0, abs=0.01)
    assert "deadman" in ros.call("arm").message
    held.data = True
    ros.spin_until(lambda: states[-1].state == "active")
    assert distance(ros, track, 2.5) > 0.1

    held.data = False
    ros.spin_until(lambda: states[-1].fault == "the deadman is not held")
    held.data = True
    distance(ros, track, 0.3)
    assert ros.call("reset").success
    assert ros.call("arm").success
    ros.spin_until(lambda: states[-1].state == "active")
    assert distance(ros, track, 2) == pytest.approx(0, abs=0.03)
    command.linear.x = 0.0
    distance(ros, track, 0.2)
    command.linear.x = 0.2
    assert distance(ros, track, 2) > 0.1

    ros.node.destroy_subscription(holder)
    let_go = seconds(track[-1].header.stamp)
    ros.spin_until(lambda: states[-1].state == "holding")
    assert seconds(states[-1].header.stamp) - let_go == pytest.approx(0.5, abs=0.05)


def test_a_latch_that_could_not_be_kept_ends_the_launch(ros, tmp_path):
    (tmp_path / "home").mkdir(exist_ok=True)
    (tmp_path / "home" / "bathypod").write_text("This is no folder.")
    launch = ros.launch("robot.launch.py", robot="bellows")
    assert ros.wait(launch) == 1
    assert launch.output.count("could not be remembered") == 3
