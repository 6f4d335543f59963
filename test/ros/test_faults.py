"""`sim.faults` through the launches. A fault's time is the robot's own, from the start of the simulator."""

import pytest
from geometry_msgs.msg import Twist, Vector3
from nav_msgs.msg import Odometry

from bathypod.messages.reading import seconds
from bathypod_msgs.msg import SafetyState
from bathypod_nodes.robot_node import LATCHED

FORWARD = Twist(linear=Vector3(x=0.2))


@pytest.mark.parametrize(
    ("robot", "fault", "cause", "limit"),
    [
        ("chain", "kind: burst, channel: mono2_left", "mono2_left has burst", 0.2),
        ("motor", "kind: frozen_encoder, joint: lf_ankle", "the encoder of lf_ankle is frozen", 1.6),
    ],
)
def test_in_lockstep_the_gate_names_a_fault_in_time(ros, robot, fault, cause, limit):
    ros.host("sim.launch.py", robot=robot, set=f"sim.faults=[{{{fault}, start: 3 s}}]")
    states, commands = ros.listen(SafetyState, "safety/state", LATCHED), ros.publisher(Twist, "cmd_vel")
    ros.node.create_subscription(Odometry, "odom", lambda _: commands.publish(FORWARD), 1)
    ros.spin_until(lambda: states and states[-1].fault)
    stop = next(state for state in states if state.fault)
    assert cause in stop.fault
    assert 0 < seconds(stop.header.stamp) - 3 < limit


def test_a_rehearsal_plays_the_fault_on_the_wall_clock(ros, gate):
    faults = "sim.faults=[{kind: shut_supply}] valves.fill_lag=30 ms valves.vent_lag=40 ms"
    ros.host("robot.launch.py", robot="chain", rehearse=True, set=faults)
    ros.spin_until(lambda: ros.call("hardware/arm").success)
    ros.spin_until(lambda: gate.fault)
    assert "the air supply is shut" in gate.fault


def test_a_stream_that_loses_a_third_of_its_ticks_is_not_armed_on(ros, gate):
    """Only the simulator has the fault, so the gate knows of it from the messages alone."""
    for name in ("safety_gate", "gait_generator"):
        ros.host_node(name, "/hardware", robot="motor")
    ros.host_node("simulator", "/hardware", robot="motor", set="'sim.faults=[{kind: lost_ticks}]'")
    track = ros.listen(Odometry, "hardware/odom/truth")
    gate.wait_for_report("ticks are lost on joint_states")
    assert "ticks are lost" in ros.call("hardware/arm").message
    ros.spin_until(lambda: len(track) > 200)
    assert 200 / (seconds(track[200].header.stamp) - seconds(track[0].header.stamp)) < 80
