"""Thin and light bodies at the default step, against terminal speeds, Archimedes and an ODE solver."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

from bathypod.base.errors import ComputationError
from bathypod.experiments.drop import drop
from bathypod.sim.simulator import Simulator
from bathypod.water.drag import drag

G, RHO = 9.81, 1025


@pytest.fixture
def solid(body):
    """An even box of three sides, or a rod of a diameter and a length, with this share of the water's density."""

    def load(size, ratio, *overrides):
        if len(size) == 3:
            geometry, volume = 'box size="{} {} {}"'.format(*size), math.prod(size)
            spread = np.square(size) / 12
        else:
            diameter, length = size
            geometry = f'cylinder radius="{diameter / 2}" length="{length}"'
            volume, spread = math.pi / 4 * diameter**2 * length, np.square([diameter, *size]) / (16, 16, 12)
        mass = ratio * RHO * volume
        return body(geometry, mass, *overrides, moments=(mass * (spread.sum() - spread)).tolist())

    return load


def test_an_aluminium_sheet_dropped_from_the_air_sinks_at_its_terminal_speed(solid):
    result = drop(solid((0.3, 0.3, 0.001), 0.24 / (RHO * 9e-5)), 13, (0.2, 0, 0))
    terminal = math.sqrt(2 * G * (0.24 - RHO * 9e-5) / (RHO * 1.16 * 0.09))
    assert result.velocity[2] == pytest.approx(-terminal, rel=0.01)
    assert 10 - 10 * terminal < result.position[2] < 10 - 8 * terminal


@pytest.mark.parametrize("seed", range(18))
def test_a_random_body_dropped_from_the_air_sinks_at_its_terminal_speed_or_floats(solid, seed):
    random = np.random.default_rng(seed)

    def between(low, high):
        return math.exp(random.uniform(math.log(low), math.log(high)))

    thickness, ratio = max(between(0.0003, 0.02), 0.0005), between(0.02, 20)
    plate, rod = (between(0.02, 1), between(0.02, 1), thickness), (thickness, between(0.03, 1))
    size = (plate, rod, (between(0.002, 0.3), between(0.002, 0.3), thickness))[seed % 3]
    robot = solid(size, ratio, "water.depth=2000")
    simulator = Simulator(robot)
    simulator.place(2000 + max(size) + between(0.05, 5), random.uniform(-math.pi, math.pi, 3))
    simulator.step(round(90 / simulator.dt))
    before = simulator.root.position[2]
    simulator.step(round(10 / simulator.dt))
    speed = (before - simulator.root.position[2]) / 10
    if ratio < 1:
        assert simulator.scene.wet[0] == pytest.approx(ratio, abs=0.02)
        assert speed == pytest.approx(0, abs=1e-3)
    else:  # The Munk moment turns it broadside on.
        assert speed == pytest.approx(math.sqrt(robot.wet_weight / robot.hulls["drag"].max()), rel=0.03)


@pytest.mark.parametrize(
    ("size", "ratio"), [((0.3, 0.2, 0.0005), 0.02), ((0.1, 0.4, 0.0005), 20), ((0.0005, 0.1), 0.05)]
)
def test_a_thin_body_under_water_follows_kirchhoffs_equations(solid, size, ratio):
    robot, rpy = solid(size, ratio, "water.depth=1000"), (0.7, 0.4, 0)
    hull = robot.hulls[0]
    mass = robot.mass + hull["added_mass"]
    inertia = np.diag(robot.skeleton.bodies[0]["inertia"]) + hull["added_inertia"]

    def rates(_, state):
        v, w, up = state[:3], state[3:6], state[6:9]
        force, torque = drag(hull, tuple(v), tuple(w))
        force = force - robot.wet_weight * up + np.cross(mass * v, w)
        torque = torque + np.cross(inertia * w, w) + np.cross(mass * v, v)
        return np.r_[force / mass, torque / inertia, np.cross(up, w), up @ v]

    start = np.r_[np.zeros(6), Rotation.from_euler("xyz", rpy).as_matrix()[2], 0]
    rise = solve_ivp(rates, (0, 2), start, "LSODA", rtol=1e-6, atol=1e-9).y[-1, -1]
    assert drop(robot, 500, rpy, 2).position[2] - 500 == pytest.approx(rise, rel=0.03)


def test_a_plate_that_lands_flat_shares_its_momentum_with_the_water(solid):
    robot = solid((0.3, 0.3, 0.001), 2.6, "gravity=0", "water.drag_scale=0")
    simulator = Simulator(robot)
    simulator.place(10.05)
    simulator.set_motion((0, 0, -5))
    simulator.step(100)
    added = 0.579 * RHO * math.pi / 4 * 0.3**3
    assert simulator.root.velocity[2] == pytest.approx(-5 * robot.mass / (robot.mass + added), rel=0.05)


@pytest.mark.parametrize(
    ("time", "heave"), [(0.398, -0.848), (0.782, 0.640), (1.174, -0.457), (1.550, 0.341)]
)
def test_a_ball_bobs_as_kramer_et_al_measured(body, time, heave):
    """Energies 14, 269, 2021: the turning points, as shares of a drop of 90 mm."""
    ball = body('sphere radius="0.15"', 7.056, "water.density=998.2")
    assert (drop(ball, 10.09, duration=time).position[2] - 10) / 0.09 == pytest.approx(heave, rel=0.17)


def test_a_light_sheet_is_carried_off_by_a_fast_current(solid):
    robot = solid((0.05, 0.05, 0.0005), 0.02, "gravity=0", "water.current=[3, 0, 0]")
    assert drop(robot, 5, (0.3, 0.5, 0), 20).velocity == pytest.approx([3, 0, 0], abs=0.03)


def test_a_run_that_gains_energy_from_nowhere_stops(solid):
    robot = solid((0.3, 0.2, 0.1), 3, "water.depth=1000")
    hulls = robot.hulls.copy()
    hulls["drag"] *= -1
    hulls.flags.writeable = False
    assert drop(robot, 500, duration=0.6).velocity[2] < 0
    with pytest.raises(ComputationError, match=r"gained energy from nowhere at t = 0\.\d+ s"):
        drop(replace(robot, hulls=hulls), 500, duration=0.6)
