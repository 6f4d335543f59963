import signal
import subprocess
import sys

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist, Vector3
from nav_msgs.msg import Odometry
from sensor_msgs.msg import JointState
from tf2_msgs.msg import TFMessage

from bathypod.experiments.walk import walk
from bathypod.messages.reading import seconds
from bathypod.robot.description import load_robot


def drive(ros, duration, speed=0.2):
    """Commands a speed for this much simulated time. Returns the mean speed over its second half."""
    odometry, commands = ros.listen(Odometry, "odom"), ros.publisher(Twist, "cmd_vel")
    ros.spin_until(lambda: odometry and commands.get_subscription_count())
    start = seconds(odometry[-1].header.stamp)
    for until in start + np.arange(0, duration, 0.1):
        commands.publish(Twist(linear=Vector3(x=speed)))
        ros.spin_until(lambda until=until: seconds(odometry[-1].header.stamp) > until + 0.1)
    track = np.array([(seconds(message.header.stamp), message.pose.pose.position.x) for message in odometry])
    halfway, end = np.interp([start + duration / 2, start + duration], *track.T)
    return (end - halfway) / (duration / 2)


def test_cmd_vel_drives_it_at_the_speed_of_walk_on_a_loaded_machine_and_a_silent_node_is_awaited_and_named(
    ros,
):
    launch = ros.launch("sim.launch.py", robot="motor", real_time_factor=3)
    transforms = ros.listen(TFMessage, "/tf")
    ros.spin_until(
        lambda: any(tf.child_frame_id == "lf_foot" for message in transforms for tf in message.transforms)
    )
    loads = [ros.start(sys.executable, "-c", "while True: pass") for _ in range(2)]
    speed = drive(ros, 5.0)
    for load in loads:
        load.kill()
    assert speed == pytest.approx(walk(load_robot("motor"), 0.2, duration=5.0).speed, rel=0.05)

    states, reports = ros.listen(JointState, "joint_states"), ros.listen(DiagnosticArray, "/diagnostics")
    ros.spin_until(lambda: len(states) > 5)
    reports.clear()
    launch.child("gait_generator").send_signal(signal.SIGSTOP)
    ros.spin_until(
        lambda: any("waiting for gait_generator" in report.status[0].message for report in reports)
    )
    stalled = seconds(states[-1].header.stamp)
    assert seconds(states[-5].header.stamp) == stalled
    launch.child("gait_generator").send_signal(signal.SIGCONT)
    ros.spin_until(lambda: seconds(states[-1].header.stamp) > stalled + 0.2)
    launch.assert_exits_cleanly()


def test_a_quarter_of_real_time_gives_the_same_speed(ros):
    ros.host("sim.launch.py", robot="motor", real_time_factor=0.25)
    assert drive(ros, 3.0) == pytest.approx(walk(load_robot("motor"), 0.2, duration=3.0).speed, rel=0.05)


def test_a_bad_file_stops_the_launch_with_its_cause():
    command = ["ros2", "launch", "bathypod_bringup", "sim.launch.py", "set:=water.dept=3"]
    outcome = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert outcome.returncode != 0
    assert "did you mean 'depth'" in outcome.stdout + outcome.stderr
    assert "Traceback" not in outcome.stdout + outcome.stderr
