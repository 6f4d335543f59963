import itertools

import numpy as np
import pytest

from bathypod.devices.signals import Commands
from bathypod.sim.release import release
from bathypod.sim.simulator import Simulator
from bathypod.stability.assessment import assess
from bathypod.stability.statics import Statics

CASES = list(itertools.product((0, 0.3, 0.4, 0.5), repeat=2))[1:]


@pytest.mark.parametrize(("mono", "tri"), CASES)
def test_the_released_example_does_as_the_paper_and_the_hessian_say(example, mono, tri):
    shape = "zigzag" if mono == 0 else "bow" if tri >= 0.4 else None
    run = release(*example(mono=mono, tri=tri))
    assert (run.outcome, run.shape) == ("buckles" if shape else "returns", shape)
    assert assess(*example(mono=mono, tri=tri)).shape == shape


@pytest.mark.parametrize(
    "overrides",
    [
        [],
        ["chain.mount=upright", "water.drag_scale=0", "chain.tip_force=[-1, 0]", "chain.joint_stiffness=0.1"],
    ],
)
def test_it_buckles_at_the_predicted_rate_and_in_the_predicted_mode(example, overrides):
    statics, pressures = example("chain.joint_damping=0", *overrides, tri=0.4)
    mode, run = assess(statics, pressures).mode, release(statics, pressures, nudge=1e-8)
    late = np.abs(run.deflections).max(axis=1) > 1e-3
    rate = np.polyfit(run.times[late], np.log(np.abs(run.deflections[late, 1])), 1)[0]
    assert rate == pytest.approx(mode.growth_rate, rel=0.01)
    assert run.deflections[-1] / run.deflections[-1, 1] == pytest.approx(mode.angles, abs=0.02)


def test_a_tilted_root_turns_gravity_in_the_simulator_as_in_the_hessian(example):
    statics, pressures = example("gravity=9.81", mono=0, tri=0)
    standing, hanging = (
        Statics(statics.robot, statics.chain, statics.angles, (x, 0.0, 0.0)) for x in (1.0, -1.0)
    )
    assert standing.at(pressures).margin < 0 < hanging.at(pressures).margin
    assert (release(standing, pressures).outcome, release(hanging, pressures).outcome) == (
        "buckles",
        "returns",
    )


def test_other_outcomes_are_not_mistaken_for_a_return(example):
    assert release(*example("chain.joint_friction=2e-3", tri=0.35)).outcome == "stays"
    assert release(*example(mono=0, tri=0)).outcome == "stays"
    assert release(*example(tri=0.3345), duration=0.5).outcome == "undecided"
    assert release(*example(mono1_left=0.5)).outcome == "leaves"


def test_a_very_light_chain_gets_a_step_that_keeps_it_stable(example):
    run = release(*example("chain.link_mass=0.1 g", "chain.joint_damping=0", mono=0.5), duration=0.2)
    assert np.abs(run.deflections).max() < 3e-4


def test_commanded_pressures_bend_the_chain_to_their_equilibrium(example):
    statics, pressures = example("chain.joint_damping=0.02", tri=0, mono2_left=0.4)
    simulator = Simulator(statics.robot)
    for _ in range(200):
        simulator.advance(Commands(muscle_pressures=pressures))
    sensors = simulator.sense()
    assert sensors.muscle_pressures == pytest.approx(pressures, abs=1e-6)
    assert sensors.positions[1] < -0.05
    assert statics.displaced(sensors.positions).at(pressures).gradient == pytest.approx(0, abs=1e-6)
