import math

import numpy as np
import pytest

from bathypod.base.errors import ComputationError, InputError
from bathypod.devices.signals import Commands
from bathypod.robot.description import load_robot
from bathypod.sim.simulator import Simulator

WEIGHT_TORQUE = 9.81 * 0.5


def released(robot, angle, seconds):
    simulator = Simulator(robot)
    simulator.place(angles=np.array([angle]))
    simulator.step(round(seconds / simulator.dt))
    return simulator.sense()


def test_a_pendulum_on_a_fixed_base_has_its_period(pendulum):
    quarter = math.pi / 2 * math.sqrt(0.5 / 9.81)
    assert released(pendulum(), 0.01, 9 * quarter).positions == pytest.approx([0], abs=1e-4)
    assert released(pendulum(), 0.01, 10 * quarter).positions == pytest.approx([-0.01], rel=0.002)


def test_a_joint_comes_to_rest_on_its_stop(pendulum):
    robot = pendulum(extra='<limit lower="0.5" upper="3" effort="0" velocity="0"/>')
    for seconds in (0.4, 3.0):
        assert released(robot, 1.5, seconds).positions == pytest.approx([0.5], abs=1e-6)


def test_joint_friction_holds_only_what_it_can(pendulum):
    robot = pendulum(extra='<limit lower="-3" upper="3" effort="0" velocity="0"/><dynamics friction="1"/>')
    held = math.asin(1 / WEIGHT_TORQUE)
    assert released(robot, 0.99 * held, 1).positions == pytest.approx([0.99 * held], abs=1e-9)
    assert released(robot, 1.2 * held, 1).positions == pytest.approx([0.8 * held], rel=0.01)


def test_a_motor_gives_no_more_than_its_effort(pendulum):
    limit = '<limit lower="-3" upper="3" effort="2" velocity="0"/><dynamics damping="1"/>'
    sensors = released(pendulum("motors={stiffness: 1e5, damping: 100}", extra=limit), 1.5, 10)
    assert sensors.efforts == pytest.approx([2])
    assert sensors.positions == pytest.approx([math.asin(2 / WEIGHT_TORQUE)], abs=1e-4)


def test_a_command_applies_from_the_next_tick(pendulum):
    simulator = Simulator(pendulum("motors={stiffness: 100, damping: 1}"))
    simulator.advance(Commands(np.array([0.5])))
    assert simulator.sense().positions == [0]
    simulator.advance(Commands())
    assert simulator.sense().positions[0] > 0.005


def test_the_imu_and_the_pressure_sensor_read_the_pose_of_a_robot_on_a_slope():
    simulator = Simulator(load_robot("motor", ["seabed.slope=0.1", "water.depth=20"]))
    simulator.step(10_000)
    sensors, root = simulator.sense(), simulator.root
    pitch = root.rpy[1]
    assert pitch == pytest.approx(-0.1, abs=0.02)
    assert sensors.imu.linear_acceleration == pytest.approx(
        [-9.81 * math.sin(pitch), 0, 9.81 * math.cos(pitch)], abs=1e-4
    )
    assert sensors.imu.orientation == pytest.approx(
        [0, math.sin(pitch / 2), 0, math.cos(pitch / 2)], abs=1e-6
    )
    assert sensors.ambient_pressure == pytest.approx(101_325 + 1025 * 9.81 * (20 - root.position[2]))
    assert sensors.foot_forces.sum() == pytest.approx(328, rel=1e-4)


def test_a_state_that_is_not_finite_stops_the_run_with_its_time_and_joint():
    robot = load_robot("motor")
    simulator, targets = Simulator(robot), robot.stand.copy()
    simulator.step(245)
    targets[robot.joint_names.index("lh_hip")] = math.nan
    simulator.advance(Commands(targets))
    with pytest.raises(ComputationError, match=r"t = 0\.5000 s, at joint 'lh_hip'"):
        simulator.advance(Commands())


def test_a_joint_that_moves_no_mass_is_named(pendulum):
    with pytest.raises(InputError, match="joint 'hinge' moves no mass"):
        Simulator(pendulum(mass=0)).step()


def test_pushes_that_overlap_add_up():
    ball = load_robot("sphere", ["gravity=0", "water.density=0"])
    simulator = Simulator(ball)
    simulator.place(5.0)
    simulator.push(ball.skeleton.root_link, (3.0, 0, -4.0), duration=0.05)
    simulator.push(ball.skeleton.root_link, (1.0, 2.0, 0), duration=0.024)
    for _ in range(10):
        simulator.advance(Commands())
    impulse = np.array([3.0, 0, -4.0]) * 0.05 + np.array([1.0, 2.0, 0]) * 0.024
    assert simulator.root.velocity == pytest.approx(impulse / ball.mass)
