import copy
import cProfile
import pickle
import subprocess
import sys

import gymnasium
import numba
import numpy as np
import pytest

import bathypod.gym
from bathypod import ComputationError, Force, InputError, Simulator
from bathypod.loop.simulated import SimulatedLoop

IN_SPACE = "gravity=0", "water.density=0"


@numba.njit
def spring(state, parameters):
    """A steady force, and a spring and a damper to the point that is 5 m up."""
    force = (
        parameters[:3]
        - parameters[3] * (state.position - np.array([0, 0, 5]))
        - parameters[4] * state.velocity
    )
    return force, (0, 0, 0.0)


def test_a_spring_acts_at_every_step_and_a_copy_goes_on_by_itself(body):
    """At 400 rad/s it would diverge if it acted only at each tick, and the audit must allow for its work."""
    force = Force(spring, "base", parameters=(1600, 0, 0, 160_000, 0))
    simulator = Simulator(body('sphere radius="0.1"', 1, *IN_SPACE), height=5, forces=[force])
    twin = copy.deepcopy(simulator)
    simulator.step(2 * simulator.steps_per_tick)
    assert simulator.root.position[0] == pytest.approx(0.01 * (1 - np.cos(400 * 0.02)), abs=1e-3)
    force.parameters[:] = 0
    twin.step(2 * twin.steps_per_tick)
    assert twin.root.position[0] == simulator.root.position[0]
    coasting = simulator.root.velocity
    simulator.step(10)
    assert simulator.root.velocity == pytest.approx(coasting)


def test_a_damper_that_is_too_stiff_for_the_step_splits_it(body):
    force = Force(spring, "base", parameters=(500, 0, 0, 0, 5000))
    result = bathypod.drop(body('sphere radius="0.1"', 1, *IN_SPACE), 5, duration=0.1, forces=[force])
    assert result.velocity == pytest.approx([500 / 5000, 0, 0], abs=2e-3)
    assert result.initial_acceleration == pytest.approx([500, 0, 0])


def test_a_force_at_a_point_of_a_link_holds_a_pendulum_where_its_moment_balances_the_weight(pendulum):
    force = Force(spring, "bob", (0, 0, -1), parameters=(-2, 0, 0, 0, 1))
    robot = pendulum("motors={stiffness: 0.001, damping: 0}")
    result = bathypod.bench(robot, duration=6, forces=[force], series=True)
    assert result.series["angle.hinge"][-1] == pytest.approx(np.arctan(2 / (0.5 * 9.81)), rel=0.01)


def test_a_walk_and_the_environments_feel_it():
    """The feet carry the load, and a pull of twice the weight lifts the robot off the seabed."""
    robot = bathypod.load_robot("motor")
    load = Force(spring, "base_link", parameters=(0, 0, -50, 0, 0))
    feet = bathypod.walk(robot, 0, duration=4, forces=[load], series=True).series.group("foot_force")
    assert feet[-100:].sum(axis=1).mean() == pytest.approx(robot.wet_weight + 50, rel=0.02)

    environment = gymnasium.make("bathypod/Walk-v0", robot=robot, forces=[load]).unwrapped
    environment.reset(seed=0)
    twin, still = copy.deepcopy(environment), np.zeros(environment.action_space.shape)
    load.parameters[0] = 3 * robot.wet_weight
    pulled, left = ([each.step(still)[4]["speed"] for _ in range(10)][-1] for each in (environment, twin))
    assert abs(left) < 0.02 < 0.2 < pulled


def test_the_loop_stays_compiled_with_it():
    """A second of 500 steps makes no more calls from Python than a tenth of a second does."""
    robot, load = bathypod.load_robot("motor"), Force(spring, "base_link", parameters=(0, 0, -50, 0, 0))
    loop = SimulatedLoop(robot, plant=Simulator(robot, forces=[load]))
    loop.run_until(1.0)
    calls = []
    for end in (1.1, 2.1):
        with cProfile.Profile() as profile:
            loop.run_until(end)
        calls.append(sum(each.callcount for each in profile.getstats()))
    assert calls[0] == calls[1] < 20


def fragile(state, parameters):
    if state.time > parameters[0]:
        raise OverflowError("the winding burnt out")
    return (0.0, 0.0, parameters[1]), (0.0, 0.0, 0.0)


def test_a_laws_error_and_a_force_that_is_not_finite_come_out_with_their_cause(body):
    with pytest.raises(OverflowError, match="burnt out"):
        bathypod.walk("motor", duration=1, forces=[Force(fragile, "base_link", parameters=(0.5, 0))])
    ball = body('sphere radius="0.1"', 1)
    with pytest.raises(ComputationError, match="the force fragile must return"):
        bathypod.drop(ball, forces=[Force(fragile, "base", parameters=(9, np.nan))])
    with pytest.raises(InputError, match=r"no link 'bass'.*base"):
        Simulator(ball, forces=[Force(fragile, "bass")])
    with pytest.raises(InputError, match="forces="):
        bathypod.drop(ball, force=Force(fragile, "base"))
    with pytest.raises(InputError, match="three finite numbers"):
        Force(fragile, "base", (0, 1))


def test_it_can_be_sent_to_another_process(body):
    job = (
        body('sphere radius="0.1"', 2, *IN_SPACE),
        Force(numba.njit(lambda _, p: (p, 0 * p)), "base", parameters=(3, 0, 0)),
    )
    script = """if True:
        import pickle, sys, bathypod
        robot, force = pickle.load(sys.stdin.buffer)
        print(bathypod.drop(robot, duration=1, forces=[force]).velocity[0])
    """
    done = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(job, 5), capture_output=True, check=True
    )
    assert float(done.stdout) == pytest.approx(3 / 2)


def test_a_missing_parameter_or_a_bare_law_is_an_error(body):
    ball, law = body('sphere radius="0.1"', 1), numba.njit(lambda _, p: ((p[0], 0.0, 0.0), (0.0, 0.0, 0.0)))
    with pytest.raises(IndexError):
        bathypod.drop(ball, duration="10 ms", forces=[Force(law, "base")])
    with pytest.raises(InputError, match=r"list of bathypod\.Force"):
        bathypod.drop(ball, forces=[law])
