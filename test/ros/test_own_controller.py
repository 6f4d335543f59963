"""A user's controller under `ros2 launch` does what it does in `walk` and `bench`."""

import numpy as np
import pytest
from sensor_msgs.msg import JointState

import bathypod
from bathypod.messages.reading import seconds
from bathypod_msgs.msg import Pressures

CONTROLLERS = '''
import numpy as np
from bathypod import Commands

class Crouch:
    """Torques."""
    def __init__(self, robot):
        self.pose = 0.7 * robot.stand + 0.3 * robot.lie
    def reset(self): ...
    def update(self, sensors, command):
        return Commands(torques=200 * (self.pose - sensors.positions) - 4 * sensors.velocities)

class Squeeze:
    """Pressures that would buckle the neck."""
    def __init__(self, robot):
        self.pressures = np.array([6e5 * ("long" in name) for name in robot.muscles.channel_names])
    def reset(self): ...
    def update(self, sensors, command):
        return Commands(muscle_pressures=self.pressures)
'''


def angles_under_ros(ros, robot, plugin, until):
    ros.host("sim.launch.py", robot=robot, controller=plugin)
    states = ros.listen(JointState, "joint_states")
    ros.spin_until(lambda: states and seconds(states[-1].header.stamp) > until)
    return next(np.array(state.position) for state in states if seconds(state.header.stamp) >= until)


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    (file := tmp_path_factory.mktemp("plugin") / "under_launch.py").write_text(CONTROLLERS)
    return file


def test_torques_give_the_same_crouch(ros, mine):
    robot = bathypod.load_robot("motor", [f"controller.plugin={mine}:Crouch"])
    series = bathypod.walk(robot, 0.0, duration=3, series=True).series
    expected = np.array([series[f"angle.{joint}"][-1] for joint in robot.joint_names])
    assert np.abs(expected - robot.stand).max() > 0.1
    assert angles_under_ros(ros, "motor", f"{mine}:Crouch", 3) == pytest.approx(expected, abs=0.005)


def test_pressures_that_would_buckle_a_rig_are_guarded(ros, mine):
    plugin = f"{mine}:Squeeze"
    unguarded = bathypod.load_robot("neck", [f"controller.plugin={plugin}", "controller.guard=false"])
    assert bathypod.bench(unguarded, duration=3).largest_deflection > 0.3
    pressures = ros.listen(Pressures, "muscles/pressures")
    assert np.abs(angles_under_ros(ros, "neck", plugin, 4)).max() < 0.02
    assert dict(zip(pressures[-1].names, pressures[-1].pascals, strict=True))["long_left"] > 1e4
