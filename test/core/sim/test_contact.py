import itertools
import math

import numpy as np
import pytest

from bathypod.experiments.drop import drop
from bathypod.robot.description import load_robot
from bathypod.robot.kinematics import point_on
from bathypod.sea.model import build_sea, seabed_heights
from bathypod.settings.model import Settings
from bathypod.sim.simulator import Simulator

SLAB = 'box size="0.4 0.4 0.05"'
IN_AIR = "water.density=0"
GROUNDS = list(itertools.product((2000, 20_000), (1000, 10_000), (400, 4000), (200, 2000)))


# Any three of the four coefficients meet in all their combinations.
@pytest.mark.parametrize("ground", [each for index, each in enumerate(GROUNDS) if index.bit_count() % 2 == 0])
def test_standing_feet_sink_by_a_quarter_of_the_wet_weight_and_do_not_creep(ground):
    keys = "k_pz", "k_dz", "k_px", "k_dx"
    robot = load_robot("motor", [f"seabed.{key}={value}" for key, value in zip(keys, ground, strict=True)])
    simulator = Simulator(robot)
    simulator.step(25_000)  # The slowest ground settles with a time constant of 5 s.
    settled, frames = simulator.root.position, simulator.scene.frames
    soles = [settled[2] + point_on(frames[leg.body], leg.centre)[2] - leg.radius for leg in robot.legs]
    assert soles == pytest.approx([-328 / (4 * ground[0])] * 4, rel=1e-3)
    simulator.step(30_000)
    assert np.linalg.norm(simulator.root.position - settled) < 1e-5


def test_a_steady_current_does_not_make_it_creep():
    simulator = Simulator(load_robot("motor", ["water.current=[0.2, 0.2, 0]"]))
    simulator.step(10_000)
    settled = simulator.root.position
    simulator.step(30_000)
    assert np.linalg.norm(simulator.root.position - settled) < 1e-5


def test_a_slab_holds_on_a_slope_inside_the_friction_cone_and_slides_outside_it(body):
    def acceleration(slope):
        simulator = Simulator(
            body(SLAB, 10, IN_AIR, f"seabed.slope={slope}", "seabed.friction=0.5", moments=(0.13, 0.13, 0.26))
        )
        simulator.step(1500)
        speed = np.linalg.norm(simulator.root.velocity)
        simulator.step(500)
        return np.linalg.norm(simulator.root.velocity) - speed

    assert acceleration(0.44) == pytest.approx(0, abs=1e-4)
    assert acceleration(0.6) == pytest.approx(9.81 * (math.sin(0.6) - 0.5 * math.cos(0.6)), rel=0.01)


def test_friction_is_the_same_in_every_direction(body):
    simulator = Simulator(body(SLAB, 10, IN_AIR, moments=(0.13, 0.13, 0.26)))
    simulator.step(2000)
    simulator.set_motion((3.0, 4.0, 0.0))
    simulator.step(150)
    assert simulator.root.velocity[:2] == pytest.approx(
        np.array([0.6, 0.8]) * (5 - 0.8 * 9.81 * 0.3), rel=0.005
    )


@pytest.mark.parametrize(
    ("shape", "inertia"), [('sphere radius="0.1"', 0.4), ('cylinder radius="0.1" length="0.5"', 0.5)]
)
def test_round_bodies_roll_down_a_slope(body, shape, inertia):
    simulator = Simulator(body(shape, 1, IN_AIR, "seabed.slope=0.1", moments=[inertia * 0.01] * 3))
    simulator.place(rpy=(math.pi / 2, 0, 0))
    simulator.step(1000)
    assert np.linalg.norm(simulator.root.velocity) == pytest.approx(
        2 * 9.81 * math.sin(0.1) / (1 + inertia), rel=0.01
    )


def test_the_ground_never_pulls(body):
    simulator = Simulator(body('sphere radius="0.1"', 1, IN_AIR, "seabed.k_dz=10000"))
    simulator.place(0.05)
    simulator.set_motion((0.0, 0.0, 2.0))
    simulator.step(50)
    assert simulator.root.velocity[2] == pytest.approx(2 - 9.81 * 0.1)


def test_a_robot_on_its_back_rests_on_the_corners_of_its_body():
    result = drop(load_robot("motor", ["links.base_link.volume=0.05"]), rpy=(math.pi, 0, 0), duration=15)
    assert result.velocity == pytest.approx([0, 0, 0], abs=1e-6)
    assert result.position[2] == pytest.approx(0.08 - result.wet_weight / (4 * 4000), abs=1e-4)


def test_a_rough_seabed_has_its_stated_spread_and_follows_its_seed():
    x, y = np.random.default_rng(0).uniform(-50, 50, (2, 4000))
    first, again, other = (
        seabed_heights(build_sea(Settings(seabed={"roughness": "3 cm", "seed": seed})), x, y)
        for seed in (1, 1, 2)
    )
    assert 2 * first.std() == pytest.approx(0.03, rel=0.05)
    assert np.array_equal(first, again)
    assert abs(np.corrcoef(first, other)[0, 1]) < 0.1
