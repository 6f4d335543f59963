"""The foot switches go from the simulator's node to the odometry and the gate, with no node written for them."""

import numpy as np
import pytest
from geometry_msgs.msg import Twist, Vector3
from nav_msgs.msg import Odometry
from sensor_msgs.msg import JointState
from test.ros.conftest import QUICK, TIMEOUT

from bathypod.messages.reading import nanoseconds
from bathypod_msgs.msg import FootForces

SWITCHES = f"{QUICK} sensors.foot_switches=true"


def test_they_are_published_read_by_the_odometry_and_demanded_by_the_gate(ros, gate):
    """The test passes them on as a driver would: soundly, inverted, not at all, and then as neither on nor off."""
    ros.host_node("simulator", "/hardware", remap="feet/switches:=true_switches", robot="motor", set=SWITCHES)
    for name in ("safety_gate", "gait_generator"):
        ros.host_node(name, "/hardware", robot="motor", set=SWITCHES)
    gate.wait_for_report("feet/switches has never had a finite value")
    assert not ros.call("hardware/arm").success

    driver, wiring, sent = ros.publisher(JointState, "hardware/feet/switches"), [lambda on: on], []

    def pass_on(message):
        if wiring[-1]:
            message.position = wiring[-1](np.array(message.position)).tolist()
            driver.publish(message)
            sent.append(ros.now())

    ros.node.create_subscription(JointState, "hardware/true_switches", pass_on, 10)
    switches = ros.listen(JointState, "hardware/true_switches")
    forces = ros.listen(FootForces, "hardware/feet/forces")
    track, estimate = (ros.listen(Odometry, f"hardware/{topic}") for topic in ("odom/truth", "odom"))
    gate.arm()
    ros.stream("hardware/cmd_vel", Twist(linear=Vector3(x=0.2)))
    ros.spin_until(lambda: track[-1].pose.pose.position.x > 0.15 or gate.fault)
    assert not gate.fault
    assert estimate[-1].pose.pose.position.x == pytest.approx(track[-1].pose.pose.position.x, abs=0.03)
    loaded = {nanoseconds(each.header.stamp): [force > 0 for force in each.newtons] for each in forces}
    pairs = [
        (list(each.position), loaded[at])
        for each in switches
        if (at := nanoseconds(each.header.stamp)) in loaded
    ]
    assert all(closed == bears for closed, bears in pairs)
    assert {closed[0] for closed, _ in pairs} == {0, 1}
    assert switches[-1].name == forces[-1].names

    wiring.append(lambda on: 1 - on)
    gate.wait_for_report("(feet/switches) is contradicted by the encoders")
    wiring.append(None)
    assert gate.stop_after(sent[-1], "feet/switches is stale") == TIMEOUT
    wiring.append(lambda on: on + 255)
    ros.spin_for(0.05)
    assert ros.call("hardware/reset").success
    assert "cannot be true" in ros.call("hardware/arm").message
