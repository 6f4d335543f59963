from copy import deepcopy

import gymnasium
import numpy as np
import pytest

import bathypod.gym  # noqa: F401
from bathypod import Commands, Simulator, load_robot

BUSY = [
    "water.waves={height: 0.3, period: 4, spectrum: jonswap}",
    "tether={length: 20, diameter: 0.01}",
    "sensors.angle_noise=0.002",
]


def test_a_copy_of_a_simulator_goes_on_to_the_same_bits_by_itself():
    robot = load_robot("motor", [*BUSY, "sim.faults=[{kind: frozen_encoder, joint: lf_hip, start: 0.3}]"])

    def run(simulator, ticks):
        readings = []
        for _ in range(ticks):
            simulator.advance(Commands(robot.stand + 0.2 * np.sin(5 * simulator.time)))
            readings.append(np.r_[simulator.sense().positions, simulator.truth.values])
        return np.array(readings)

    original = Simulator(robot)
    opening = run(original, 20)
    copy = deepcopy(original)
    future = run(copy, 30)
    assert (original.time, copy.time) == pytest.approx((0.2, 0.5))
    assert np.array_equal(run(original, 30), future)
    copy.reset()
    assert np.array_equal(run(copy, 20), opening)


@pytest.mark.parametrize("robot", ["motor", "muscle"])
def test_a_copy_of_an_environment_goes_on_to_the_same_bits_by_itself(robot):
    actions = np.random.default_rng(0).uniform(-1, 1, (40, 8)).astype("f4")

    def run(world):
        steps = [world.step(action) for action in actions]
        return np.array(
            [np.r_[seen, reward, info["speed"], info["min_margin"]] for seen, reward, *_, info in steps]
        )

    original = gymnasium.make("bathypod/Walk-v0", robot=robot, overrides=BUSY, randomise=True)
    original.reset(seed=0)
    run(original)
    copy = deepcopy(deepcopy(original))
    assert np.array_equal(run(copy), run(original))
    assert np.array_equal(copy.reset()[0], original.reset()[0])
