"""One body in water, against closed forms."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq

from bathypod.experiments.drop import drop
from bathypod.sim.simulator import Simulator

G, RHO, RADIUS = 9.81, 1025, 0.1
BALL = f'sphere radius="{RADIUS}"'
WATER = RHO * 4 / 3 * math.pi * RADIUS**3
DRAG = RHO / 2 * 0.45 * math.pi * RADIUS**2


@pytest.mark.parametrize("ratio", [0.01, 0.1, 0.5, 2, 10, 100])
def test_a_sphere_starts_with_its_added_mass_and_follows_the_curve_for_quadratic_drag(body, ratio):
    mass = ratio * WATER
    robot = body(BALL, mass, "water.depth=2000")
    start = -G * (mass - WATER) / (mass + WATER / 2)
    terminal = math.copysign(math.sqrt(G * abs(mass - WATER) / DRAG), start)
    for time in (0.3, 2.0, 20.0):
        result = drop(robot, height=1000, duration=time)
        scaled = start / terminal * time
        assert result.initial_acceleration == pytest.approx([0, 0, start], rel=1e-6)
        assert result.velocity[2] == pytest.approx(terminal * math.tanh(scaled), rel=0.005)
        assert result.position[2] - 1000 == pytest.approx(
            terminal**2 / start * math.log(math.cosh(scaled)), rel=0.01
        )


def test_a_neutral_sphere_is_swept_up_by_a_current_as_a_hyperbola(body):
    robot = body(BALL, WATER, "water.current=[0.3, -0.4, 0]")
    rate = DRAG * 0.5 / (1.5 * WATER)
    for time in (1.0, 10.0):
        result = drop(robot, height=5, duration=time)
        assert result.velocity == pytest.approx(
            np.array([0.3, -0.4, 0]) * (1 - 1 / (1 + rate * time)), rel=0.002, abs=1e-9
        )
        assert result.position[0] == pytest.approx(0.3 * (time - math.log(1 + rate * time) / rate), rel=0.005)


@pytest.mark.parametrize("height", [0.5, 4.0])
def test_a_sheared_current_carries_it_at_the_speed_of_its_height(body, height):
    robot = body(
        BALL, WATER, "water.current=[1, 0, 0]", "water.current_exponent=0.25", "water.current_height=2"
    )
    assert drop(robot, height, duration=200).velocity[0] == pytest.approx((height / 2) ** 0.25, rel=0.01)


@pytest.mark.parametrize("ratio", [0.01, 0.3, 0.8])
def test_a_sphere_floats_at_archimedes_draught(body, ratio):
    draught = brentq(lambda d: d * d * (3 * RADIUS - d) / (4 * RADIUS**3) - ratio, 0, 2 * RADIUS)
    result = drop(body(BALL, ratio * WATER), height=9.9, duration=60)
    assert result.position[2] == pytest.approx(10 - draught + RADIUS, abs=1e-4)


def test_a_tilted_raft_rights_itself_and_floats_at_archimedes_draught(body):
    raft = body('box size="0.6 0.4 0.1"', 0.4 * RHO * 0.024, moments=(0.14, 0.3, 0.43))
    result = drop(raft, height=10, rpy=(0.5, 0.3, 0), duration=120)
    assert result.position[2] == pytest.approx(10 - 0.04 + 0.05, abs=3e-4)
    assert result.rpy[:2] == pytest.approx([0, 0], abs=0.01)


@pytest.mark.parametrize(("centre", "roll"), [("0 0 0.02", math.pi), ("0 0 -0.02", 0)])
def test_a_body_turns_over_only_if_its_mass_is_above_its_buoyancy(body, centre, roll):
    block = body('box size="0.3 0.2 0.1"', RHO * 0.006, moments=(0.03, 0.05, 0.06), centre=centre)
    assert abs(drop(block, height=5, rpy=(0.2, 0, 0), duration=100).rpy[0]) == pytest.approx(roll, abs=0.1)


def test_a_rod_at_an_angle_to_the_current_feels_the_munk_moment(body):
    angle, speed = 0.4, 0.7
    overrides = (
        "water.drag_scale=0",
        "gravity=0",
        "links.base={added_mass: [1, 1, 0.1], added_inertia: [0, 0, 0]}",
    )
    rod = body(
        'cylinder radius="0.05" length="1"',
        3,
        f"water.current=[0, 0, {-speed}]",
        *overrides,
        moments=(0.3, 0.3, 0.01),
    )
    simulator = Simulator(rod)
    simulator.place(5, rpy=(0, angle, 0))
    simulator.step()
    munk = 0.9 * RHO * math.pi * 0.05**2 * speed**2 * math.sin(angle) * math.cos(angle)
    assert simulator.root.spin / simulator.dt == pytest.approx([0, munk / 0.3, 0], rel=1e-5, abs=1e-9)


def test_a_measured_volume_replaces_that_of_the_shape(body):
    robot = body(BALL, 8, "links.base.volume=1 L")
    assert drop(robot, 5).initial_acceleration[2] == pytest.approx(-G * (8 - RHO * 0.001) / (8 + WATER / 2))
