"""Goals, paths and the sea, on a simulated robot in lockstep."""

import math

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion, TransformStamped, Twist, Vector3
from nav_msgs.msg import Odometry, Path
from rcl_interfaces.msg import Log
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from bathypod.messages.reading import array_of, seconds
from bathypod_msgs.msg import SafetyState, SeaState
from bathypod_nodes.robot_node import LATCHED


def goal(frame, x, y=0.0):
    return PoseStamped(header=Header(frame_id=frame), pose=Pose(position=Point(x=x, y=y)))


def test_it_walks_to_a_goal_on_a_map_and_along_a_path_until_cmd_vel_takes_over(ros):
    ros.host("sim.launch.py", robot="motor", set="sensors.velocity=true")
    track, states = ros.listen(Odometry, "odom"), ros.listen(SafetyState, "safety/state", LATCHED)
    reports = ros.listen(DiagnosticArray, "/diagnostics")
    goals, paths, commands = (
        ros.publisher(*each) for each in ((PoseStamped, "goal_pose"), (Path, "plan"), (Twist, "cmd_vel"))
    )
    placed = TransformStamped(header=Header(frame_id="map"), child_frame_id="odom")
    placed.transform.translation.x = 10.0
    frames = ros.publisher(TFMessage, "/tf_static", LATCHED)
    camera, down = (
        TransformStamped(header=Header(frame_id=parent), child_frame_id=name)
        for parent, name in (("base_link", "camera"), ("odom", "map_ned"))
    )
    down.transform.rotation = Quaternion(x=0.5**0.5, y=0.5**0.5, w=0.0)
    frames.publish(TFMessage(transforms=[placed, camera, down]))
    logs = ros.listen(Log, "/rosout")

    def x():
        return track[-1].pose.pose.position.x

    def wait(duration):
        until = seconds(track[-1].header.stamp) + duration
        ros.spin_until(lambda: seconds(track[-1].header.stamp) > until)

    ros.spin_until(lambda: track and states and states[-1].state == "active")
    ros.spin_until(lambda: all(each.get_subscription_count() for each in (goals, paths, commands)))
    for frame, reason in (("camera", "moves with the robot"), ("map_ned", "does not have z up")):
        goals.publish(goal(frame, 2.0, 2.0))
        ros.spin_until(lambda reason=reason: any(reason in each.msg for each in logs))
    assert abs(x()) < 0.01
    goals.publish(goal("map", 10.5))
    ros.spin_until(lambda: x() > 0.4)
    wait(2)
    assert x() == pytest.approx(0.5, abs=0.1)

    paths.publish(Path(header=Header(frame_id="odom"), poses=[goal("odom", 1.0), goal("odom", 9.0)]))
    ros.spin_until(lambda: x() > 1.1)
    for _ in range(8):
        commands.publish(Twist(linear=Vector3(x=-0.1, y=0.1)))
        wait(0.2)
    wait(2.5)
    assert abs(track[-1].twist.twist.linear.x) < 0.03
    assert any("cannot step sideways" in status.message for each in reports for status in each.status)


def test_waves_a_map_and_a_tether_are_drawn_and_replayed_from_the_bag_alone(ros, tmp_path):
    site = tmp_path / "site.asc"
    site.write_text("ncols 2\nnrows 2\nxllcenter -10\nyllcenter -10\ncellsize 20\n5 3\n5 3\n")
    sea = (
        f"seabed.height_map={{file: {site}, values: depth}} "
        "water.waves={height: 0.3, period: 2, spectrum: regular} tether={length: 9, diameter: 0.01, anchor: [-5, 0]}"
    )
    ros.host("sim.launch.py", robot="motor", set=sea, record=tmp_path / "bag")
    states = ros.listen(SeaState, "sea")
    ros.spin_until(lambda: states and states[-1].time > 5)
    assert np.ptp([state.surface for state in states]) == pytest.approx(0.3, rel=0.05)
    ros.end()

    site.unlink()
    replay = ros.launch("replay.launch.py", bag=tmp_path / "bag", loop=True)
    water, ground = (ros.listen(MarkerArray, f"markers/{name}") for name in ("water", "seabed"))

    def drawn(layer, name):
        markers = [marker for each in layer for marker in each.markers if marker.ns == name and marker.points]
        return np.array([array_of(point) for point in markers[-1].points]) if markers else []

    ros.spin_until(
        lambda: len(drawn(water, "tether")) and len(drawn(water, "waves")) and len(drawn(ground, "seabed"))
    )
    assert math.dist(drawn(water, "tether")[0], (-5, 0, 10)) < 0.16
    assert drawn(water, "waves")[:, 2] == pytest.approx(10, abs=0.16)
    x, _, z = drawn(ground, "seabed").T
    assert z == pytest.approx(6 + 0.1 * x, abs=1e-4)
    assert ros.stop(replay) == 0
