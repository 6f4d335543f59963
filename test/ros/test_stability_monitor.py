import random

import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.time import Time
from sensor_msgs.msg import JointState
from std_msgs.msg import Empty, Header, String
from test.ros.conftest import TIMEOUT

from bathypod_msgs.msg import Pressures, SafetyState, Stability
from bathypod_nodes.robot_node import LATCHED

ANGLES = {"joint1": 0.1, "joint2": -0.05, "joint3": 0.15}
MUSCLES = [f"{pair}_{side}" for pair in ("mono1", "mono2", "mono3", "tri") for side in ("left", "right")]


def shuffled(values, seed):
    names = random.Random(seed).sample(list(values), len(values))
    return names, [values[name] for name in names]


def levels(reports):
    return [
        status.level for report in reports for status in report.status if "stability_monitor" in status.name
    ]


def test_it_publishes_the_commands_minors_from_shuffled_names_and_then_goes_stale(ros, bathypod):
    pascals = {name: 2e5 + 2e4 * number for number, name in enumerate(MUSCLES)}
    options = [f"--pressure={name}={pressure}" for name, pressure in pascals.items()]
    expected = bathypod("stability", "chain", "--angles", "0.1,-0.05,0.15", *options, "--json").json
    node = ros.run("stability_monitor", robot="chain")
    heard, reports = ros.listen(Stability, "stability"), ros.listen(DiagnosticArray, "/diagnostics")
    states, pressures = (
        ros.publisher(JointState, "joint_states"),
        ros.publisher(Pressures, "muscles/pressures"),
    )
    ros.spin_until(lambda: heard and levels(reports))
    assert heard[-1].chains[0].verdict == "stale"

    stamps = iter(range(1, 10**6))

    def send_until_measured():
        header = Header(stamp=Time(seconds=0.01 * (tick := next(stamps))).to_msg())
        names, values = shuffled(ANGLES, tick)
        states.publish(JointState(header=header, name=names, position=values))
        names, values = shuffled(pascals, tick)
        pressures.publish(Pressures(header=header, names=names, pascals=values))
        return heard[-1].chains[0].angles_measured

    ros.spin_until(send_until_measured)
    (chain,) = heard[-1].chains
    assert (chain.joints, chain.verdict) == (expected["joints"], expected["verdict"])
    assert [*chain.minors, *chain.mode, chain.margin] == pytest.approx(
        [*expected["minors"], *expected["mode"], expected["margin"]], rel=1e-12
    )
    pressures.publish(Pressures(names=MUSCLES, pascals=[1e5]))
    ros.spin_until(
        lambda: heard[-1].chains[0].verdict == "stale" and levels(reports)[-1] == DiagnosticStatus.STALE
    )
    node.assert_exits_cleanly()


def test_a_chain_file_launches_a_bench_rig_that_buckles_when_the_monitor_says_so(ros):
    ros.host("sim.launch.py", robot="chain", guard=False, frames=True)
    heard, reports = ros.listen(Stability, "stability"), ros.listen(DiagnosticArray, "/diagnostics")
    states, commands = (
        ros.listen(JointState, "joint_states"),
        ros.publisher(Pressures, "muscles/manual_pressures"),
    )
    urdf = ros.listen(String, "robot_description", LATCHED)
    ros.spin_until(
        lambda: urdf and heard and heard[-1].chains[0].angles_measured and commands.get_subscription_count()
    )
    assert 'name="joint3"' in urdf[0].data
    ros.spin_until(lambda: heard[-1].header.stamp.sec >= 3)  # By then it is pressurised.
    assert heard[-1].chains[0].margin == pytest.approx(0.118784, rel=1e-3)
    reports.clear()

    commands.publish(Pressures(names=["tri", "mono"], pascals=[4e5, 3e5]))
    ros.spin_until(lambda: DiagnosticStatus.ERROR in levels(reports))
    ros.spin_until(lambda: any(message.chains[0].shape == "bow" for message in heard))
    ros.spin_until(lambda: states and max(map(abs, states[-1].position)) > 0.1)


def test_the_gate_stops_a_rig_whose_monitor_falls_silent(ros):
    nodes = ros.host("sim.launch.py", robot="chain", lockstep=False)
    states = ros.listen(SafetyState, "safety/state", LATCHED)
    ros.spin_until(lambda: states and states[-1].state == "active")
    beats = ros.listen(Empty, "stability_monitor/heartbeat")
    ros.spin_until(lambda: beats)
    ros.end(nodes["stability_monitor"])
    ended = ros.now()
    ros.spin_until(lambda: states[-1].fault)
    assert (states[-1].fault, ros.now() - ended) == ("stability_monitor is silent", TIMEOUT)
