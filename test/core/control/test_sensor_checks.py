"""A part of benchmarks/sensors.py, and faults that the simulator does not play."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bathypod import InputError, Simulator, Velocity, load_robot
from bathypod.base.records import zeros
from bathypod.control.navigator import NONE, THERE
from bathypod.control.pilot import Pilot
from bathypod.control.sensor_checks import RateCheck, rate_is_wrong
from bathypod.loop.simulated import SimulatedLoop

GOAL = np.array([2.0, 1.0])


def faulty(kind, sensor, start=0, name="motor", changes=()):
    fault = f"sim.faults=[{{kind: {kind}_sensor, sensor: {sensor}, start: {start}}}]"
    return load_robot(name, ["sensors.velocity=true", fault, *changes])


def set_out(robot, duration=22):
    loop = SimulatedLoop(robot)
    loop.pilot.go_to(GOAL[None])
    loop.run_until(duration)
    return loop


@pytest.mark.parametrize(
    ("kind", "sensor", "start", "named"),
    [
        ("zeroed", "doppler_log", 0, "Doppler log"),
        ("stuck", "doppler_log", 6, "Doppler log"),
        ("reversed", "doppler_log", 6, "Doppler log"),
        ("silent", "doppler_log", 0, "Doppler log"),
        ("zeroed", "gyro", 0, "gyro"),
        ("reversed", "accelerometer", 6, "accelerometer"),
        ("zeroed", "depth", 6, "depth sensor"),
    ],
)
def test_a_sensor_that_it_can_do_without_is_set_aside_and_named(kind, sensor, start, named):
    loop = set_out(faulty(kind, sensor, start))
    motion, truth = loop.pilot.odometry.motion, loop.simulator.root.position
    (problem,), (warning,) = loop.pilot.problems(), loop.pilot.report().warnings
    assert named in problem
    assert named in warning
    assert loop.pilot.navigator.phase == THERE
    assert math.dist(truth[:2], GOAL) < 0.2
    assert (np.abs(motion.position - truth) < 2 * motion.pose_deviation[:3]).all()


@pytest.mark.parametrize(
    ("kind", "sensor", "start"),
    [
        ("stuck", "imu", 0),
        ("zeroed", "orientation", 6),
        ("reversed", "orientation", 0),
        ("reversed", "imu", 0),
    ],
)
def test_without_a_heading_it_gives_up_and_stands(kind, sensor, start):
    loop = set_out(faulty(kind, sensor, start), start + 30 * (kind == "reversed") + 8)
    assert loop.pilot.navigator.phase == NONE
    assert "gave up" in loop.pilot.problems()[-1]
    assert np.linalg.norm(loop.simulator.root.position[:2]) < 0.3 * start + 1
    assert np.linalg.norm(loop.simulator.root.velocity) < 0.01


def test_a_depth_sensor_that_sticks_on_a_slope_leaves_the_height_to_the_legs():
    loop = set_out(faulty("stuck", "depth", 1, changes=["seabed.slope=14 deg"]))
    assert "depth sensor" in loop.pilot.problems()[0]
    assert loop.pilot.odometry.motion.position[2] == pytest.approx(loop.simulator.root.position[2], abs=0.1)


def driven(spoil, duration=12, changes=()):
    """A pilot that walks straight on by the sensors that `spoil` leaves it, and the robot's true place."""
    robot = load_robot("motor", ["sensors.velocity=true", *changes])
    simulator, pilot = Simulator(robot), Pilot(robot)
    pilot.command(Velocity(0.2), lasting=True)
    while simulator.time < duration:
        spoil(sensors := simulator.sense())
        simulator.advance(pilot.update(sensors))
    return pilot, simulator.root.position


RANDOM = np.random.default_rng(0)
LOGS = {
    "invalid": lambda velocity: np.full(3, -32.768),
    "noise alone": lambda velocity: RANDOM.normal(0, 0.005, 3),
    "turned by 45 degrees": Rotation.from_euler("z", math.pi / 4).apply,
    "in knots": lambda velocity: 1.94 * velocity,
    "through the water": lambda velocity: velocity + np.array([0.0, 0.2, 0.0]),
}


@pytest.mark.parametrize("wrong", LOGS.values(), ids=LOGS)
def test_a_log_that_goes_wrong_is_set_aside_and_what_it_added_is_taken_back(wrong):
    def spoil(sensors):
        sensors.velocity = wrong(sensors.velocity) if sensors.time > 4 else sensors.velocity

    pilot, truth = driven(spoil)
    assert list(pilot.report().warnings) == ["the Doppler log"]
    assert pilot.place[:2] == pytest.approx(truth[:2], abs=0.08)


def test_a_log_that_finds_the_bottom_again_is_used_again():
    def spoil(sensors):
        sensors.velocity *= not 3 < sensors.time < 6

    pilot, _ = driven(spoil, 8)
    assert (len(pilot.problems()), pilot.report().warnings) == (1, {})


def test_slow_late_and_coarse_sensors_and_one_wild_orientation_raise_no_alarm():
    logged = []

    def spoil(sensors):
        logged.append(sensors.velocity.round(3))
        sensors.velocity = logged[max(len(logged) - 20, 0) // 12 * 12]
        sensors.ambient_pressure = round(sensors.ambient_pressure, -3)
        sensors.imu.angular_velocity += 0.015
        if len(logged) == 500:
            sensors.imu.orientation = np.array([0.0, 0.0, 1.0, 0.0])

    assert driven(spoil, changes=["seabed.roughness=3 cm"])[0].problems() == []


def test_a_log_that_shows_the_robot_dragged_is_believed():
    loop = SimulatedLoop(load_robot("muscle", ["sensors.velocity=true", "water.current=[-0.6, 0, 0]"]))
    loop.pilot.command(Velocity(0.2), lasting=True)
    loop.run_until(14)
    assert loop.pilot.problems() == []
    assert loop.pilot.place[0] == pytest.approx(loop.simulator.root.position[0], abs=0.02)
    assert loop.pilot.place[0] < -0.5


def test_the_simulator_spoils_only_the_readings_that_a_fault_names():
    faults = (
        "sim.faults=[{kind: reversed_sensor, sensor: encoders, joint: lf_hip}, {kind: silent_sensor, sensor: depth}, "
        "{kind: reversed_sensor, sensor: orientation}]"
    )
    simulator = Simulator(robot := load_robot("motor", [faults]))
    simulator.place(rpy=(0.0, 0.0, 0.5))
    sensors = simulator.sense()
    assert sensors.positions == pytest.approx(
        np.where(np.array(robot.joint_names) == "lf_hip", -1, 1) * robot.stand
    )
    assert Rotation.from_quat(sensors.imu.orientation).as_rotvec() == pytest.approx([0, 0, -0.5])
    assert sensors.ambient_pressure is None


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("", "is missing"),
        (", sensor: doppler_log", "has no doppler_log"),
        (", sensor: gyro, joint: lf_hip", "no use"),
    ],
)
def test_a_fault_in_a_sensor_that_is_not_there_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        Simulator(load_robot("motor", [f"sim.faults=[{{kind: stuck_sensor{keys}}}]"]))


@pytest.mark.parametrize(
    ("factor", "lag", "is_wrong"), [(1, 0.04, False), (0, 0, True), (-1, 0, True), (57.3, 0, True)]
)
def test_a_joints_rate_is_held_against_its_angle(factor, lag, is_wrong):
    checks, random = zeros(RateCheck), np.random.default_rng(0)
    verdicts = [
        rate_is_wrong(
            checks[0],
            0.2 * math.sin(8 * time) + random.normal(0, 0.01),
            factor * 1.6 * math.cos(8 * (time - lag)),
            0.01,
        )
        for time in np.arange(0, 5, 0.01)
    ]
    assert set(verdicts[50:]) == {is_wrong}


@pytest.mark.parametrize(("factor", "is_wrong"), [(1, False), (0, True), (-1, True)])
def test_the_rate_of_a_joint_that_is_flung_against_its_stops_is_sound_unless_it_is_wrong(factor, is_wrong):
    """It goes 0.1 rad at 20 rad/s, which takes half a tick, and one reading catches it on the way."""
    checks, times = zeros(RateCheck), np.arange(500) * 0.01
    since, way = (times + 0.0025) % 0.2, (-1) ** ((times + 0.0025) // 0.2)
    angles, rates = way * (np.minimum(20 * since, 0.1) - 0.05), way * 20.0 * (since < 0.005)
    verdicts = [rate_is_wrong(checks[0], *each, 0.01) for each in zip(angles, factor * rates, strict=True)]
    assert set(verdicts[50:]) == {is_wrong}


def test_the_rate_of_a_joint_that_is_kicked_one_way_and_drawn_slowly_back_is_sound():
    checks, since = zeros(RateCheck), np.arange(500) * 0.01 % 0.2
    up, down = np.minimum(since, 0.03), np.maximum(since - 0.03, 0)
    rates = -3 + 200 * up - 6 / 0.17 * down
    angles = -3 * since + 100 * up**2 + 6 * down - 3 / 0.17 * down**2
    assert not any([rate_is_wrong(checks[0], *each, 0.01) for each in zip(angles, rates, strict=True)][50:])


def test_muscles_do_without_rates_that_are_reversed():
    loop = SimulatedLoop(faulty("reversed", "joint_rates", name="muscle"))
    loop.pilot.command(Velocity(0.2), lasting=True)
    loop.run_until(12)
    (problem,) = loop.pilot.problems()
    assert "joint's rate" in problem
    assert loop.simulator.root.position[0] > 1.4
