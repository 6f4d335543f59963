"""The action go_to, and the topics that come in several types, on a rehearsal of a real robot."""

import math

import numpy as np
import pytest
import rclpy
from action_msgs.msg import GoalStatus
from geometry_msgs.msg import Twist, TwistStamped, TwistWithCovarianceStamped, Vector3
from nav_msgs.msg import Odometry
from rclpy.action import ActionClient
from rosbag2_interfaces.msg import ReadSplitEvent
from test.ros.conftest import QUICK

from bathypod import read_bag
from bathypod.control import pilot
from bathypod.control.navigator import Navigator
from bathypod.control.safety.gate import State
from bathypod.messages.reading import array_of
from bathypod.recording.bag import Bag
from bathypod_msgs.action import GoTo
from bathypod_msgs.msg import SafetyState

Result = GoTo.Result


def test_the_safety_state_has_a_constant_for_each_state():
    constants = {
        name: getattr(SafetyState, name) for name in dir(SafetyState) if name.isupper() and name.isalpha()
    }
    assert constants == {state.name: state.value for state in State}


def test_each_way_for_a_goal_to_end_is_its_result(ros, gate, monkeypatch):
    monkeypatch.setattr(pilot, "GOAL_PAUSE", 2.5)
    ros.host("robot.launch.py", robot="motor", rehearse=True, set=f"{QUICK} sensors.velocity=true")
    client, track = (
        ActionClient(ros.node, GoTo, "hardware/go_to"),
        ros.listen(Odometry, "hardware/odom/truth", 1),
    )
    commands, feedback = ros.publisher(Twist, "hardware/cmd_vel"), []

    def answer(future):
        ros.spin_until(future.done, timeout=30)
        return future.result()

    def send(x, frame=""):
        goal = GoTo.Goal()
        goal.pose.header.frame_id, goal.pose.pose.position.x = frame, x
        return answer(
            client.send_goal_async(goal, lambda message: feedback.append(message.feedback.distance))
        )

    def ending(goal):
        response = answer(goal.get_result_async())
        return response.status, response.result.outcome

    def stands():
        ros.spin_for(1.5)
        return abs(track[-1].twist.twist.linear.x) < 0.03

    ros.spin_until(lambda: client.server_is_ready() and track)
    assert ending(send(0.5)) == (GoalStatus.STATUS_ABORTED, Result.STOPPED)
    gate.arm()
    assert "pause them" in answer(send(0.5).get_result_async()).result.message
    ros.spin_for(2.5)
    assert ending(send(math.nan)) == (GoalStatus.STATUS_ABORTED, Result.REFUSED)
    (player := rclpy.create_node("player")).create_publisher(ReadSplitEvent, "events/read_split", 1)
    assert "a bag is being played" in answer(send(0.5).get_result_async()).result.message
    player.destroy_node()
    assert abs(track[-1].pose.pose.position.x) < 0.02

    response = answer(send(0.5).get_result_async())
    assert (response.status, response.result.outcome) == (GoalStatus.STATUS_SUCCEEDED, Result.ARRIVED)
    assert response.result.distance == pytest.approx(abs(track[-1].pose.pose.position.x - 0.5), abs=0.02)
    assert (feedback[0], feedback[-1]) == pytest.approx((0.5, 0.0), abs=0.06)

    first, second = send(9.0), send(8.0)
    assert ending(first)[1] == Result.REPLACED
    assert not stands()
    second.cancel_goal_async()
    assert ending(second) == (GoalStatus.STATUS_CANCELED, Result.CANCELLED)
    assert stands()
    goal = send(9.0)
    commands.publish(Twist())
    assert ending(goal)[1] == Result.REPLACED
    goal = send(9.0)
    with monkeypatch.context() as patch:
        patch.setattr(Navigator, "gave_up", "it gets no nearer")
        assert ending(goal) == (GoalStatus.STATUS_ABORTED, Result.GAVE_UP)
    goal = send(9.0)
    ros.call("hardware/estop")
    assert ending(goal)[1] == Result.STOPPED
    client.destroy()


def test_cmd_vel_and_the_log_are_heard_and_recorded_in_the_type_that_comes(ros, gate, tmp_path, capfd):
    options = {"robot": "motor", "set": f"{QUICK} sensors.velocity=true"}
    ros.host_node("simulator", "/hardware", remap="velocity:=true_velocity", **options)
    ros.host_node("safety_gate", "/hardware", **options)
    ros.host_node("gait_generator", "/hardware", **options)
    ros.host_node("recorder", "/hardware", folder=str(tmp_path / "bag"), **options)
    log, estimate = (
        ros.publisher(TwistWithCovarianceStamped, "hardware/velocity"),
        ros.listen(Odometry, "hardware/odom", 1),
    )
    stated, forward = np.zeros(36), Twist(linear=Vector3(x=0.2))

    def relay(message):
        ping = TwistWithCovarianceStamped(header=message.header)
        ping.twist.twist, ping.twist.covariance = message.twist, stated
        log.publish(ping)

    def speed_after(seconds):
        ros.spin_for(seconds - 1)
        before = array_of(estimate[-1].pose.pose.position)
        ros.spin_for(1)
        return math.dist(array_of(estimate[-1].pose.pose.position), before)

    ros.node.create_subscription(TwistStamped, "hardware/true_velocity", relay, 1)
    stated[[0, 7]] = 0.02**2
    gate.arm()
    end_stamped = ros.stream("hardware/cmd_vel", TwistStamped(twist=forward))
    assert speed_after(3) > 0.1
    assert estimate[-1].twist.covariance[0] ** 0.5 == pytest.approx(0.02, rel=0.1)
    stated[0] = -1
    gate.wait_for_report("has no valid reading")

    ros.stream("hardware/cmd_vel", forward)
    ros.spin_for(0.5)
    end_stamped()
    assert speed_after(3) < 0.03
    assert "another publisher sends geometry_msgs/msg/TwistStamped" in capfd.readouterr().err
    ros.end()
    assert Bag(tmp_path / "bag").topics["/cmd_vel"].topic.type == "geometry_msgs/msg/TwistStamped"
    assert np.nanmax(read_bag(tmp_path / "bag")["doppler_log.deviation"]) == pytest.approx(0.02)
