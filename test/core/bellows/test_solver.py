import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from bathypod.base.errors import ComputationError, InputError
from bathypod.bellows.solver import CONTROL_TOLERANCE, solve

REFERENCE = json.loads((Path(__file__).parent / "reference.json").read_text())
LOAD = np.array([2e-3, -1e-3, -5e-3, 1e-4, -5e-5, 2e-5, 4e5, 1e5, 2e5])


@pytest.fixture(scope="module")
def unequal(actuator):
    return replace(
        actuator,
        axial_stiffness=actuator.axial_stiffness * [1.2, 0.9, 1],
        bending_stiffness=actuator.bending_stiffness * [0.8, 1, 1.3],
        area=actuator.area * [1, 1.1, 0.9],
    )


@pytest.mark.parametrize(
    ("bellows", "heights"),
    [(0, (26.60, 24.75, 24.75)), (1, (24.76, 26.60, 24.75)), (2, (24.76, 24.75, 26.60))],
)
def test_the_papers_table_2(actuator, bellows, heights):
    shape = solve(actuator, 2e5 * np.eye(3)[bellows])
    assert_allclose(1e3 * shape.heights, heights, atol=0.02)
    assert shape.bend == pytest.approx(0.249, rel=0.01)
    assert shape.iterations <= 5


@pytest.mark.parametrize("case", REFERENCE)
def test_agrees_with_a_brute_force_solver(actuator, case):
    shape = solve(actuator, 1e6 * np.array(case["pressures_MPa"]), case["tip_force"])
    for key in ("position", "heights", "rpy", "bend"):
        assert_allclose(getattr(shape, key), case[key], rtol=0, atol=1e-9)


@pytest.mark.parametrize("pressure", [0, 2e5, 1.5e6, -5e4])
def test_equal_pressures_stretch_it_like_a_spring(actuator, pressure):
    shape = solve(actuator, [pressure] * 3)
    assert_allclose(shape.position, [0, 0, 0.025 + pressure * 2.0106e-6 / 211.45], atol=1e-14)
    assert_allclose(shape.rotation, np.eye(3), atol=1e-12)


@pytest.mark.parametrize("sections", [100, 2000])
def test_rotating_the_pressures_turns_the_result_by_120_degrees(actuator, sections):
    actuator = replace(actuator, sections=sections)
    turn = Rotation.from_euler("z", 120, degrees=True).as_matrix()
    first, second = solve(actuator, [6e5, 2e5, 0]), solve(actuator, [0, 6e5, 2e5])
    # A section bends about x and then y, which breaks the symmetry in proportion to its length.
    assert_allclose(second.position, turn @ first.position, atol=1.2e-3 / sections)
    assert_allclose(second.rotation, turn @ first.rotation @ turn.T, atol=0.2 / sections)


def test_constraints_and_equilibrium_hold_to_1e_11(actuator):
    force, moment = LOAD[:3], LOAD[3:6]
    shape = solve(actuator, LOAD[6:], force, moment)
    state = shape.state
    ends = shape.position + actuator.roots @ shape.rotation.T
    assert_allclose(1e3 * shape.centre_lines[:, -1], 1e3 * ends, rtol=0, atol=1e-11)
    assert_allclose(state.plates[1:, :3], state.plates[:2, :3], rtol=0, atol=1e-11)
    total = state.wrenches.sum(axis=0)
    assert_allclose(total[:3], force, rtol=0, atol=1e-11)
    assert_allclose(1e3 * total[3:], 1e3 * (moment + np.cross(shape.position, force)), rtol=0, atol=1e-11)
    for bellows, (pull, torque) in enumerate(state.wrenches.reshape(3, 2, 3)):
        axes, strains = state.axes[bellows], state.strains[bellows]
        tension = axes[:, 0] @ pull + LOAD[6 + bellows] * 2.0106e-6
        assert_allclose(21145 * strains[:, 0], tension, rtol=0, atol=1e-11)
        moments = 1e3 * (torque - np.cross(shape.centre_lines[bellows, 1:], pull))
        carried = np.einsum("sjk,sk->sj", axes[:, 1:], moments)
        assert_allclose(strains[:, 1:] * [4.8055, 4.8055, 2000], carried, rtol=0, atol=1e-11)


def test_derivatives_match_finite_differences(unequal):
    def shape_at(values):
        axial, bending = np.exp(values[9:]).reshape(2, 3)
        changed = replace(
            unequal,
            axial_stiffness=unequal.axial_stiffness * axial,
            bending_stiffness=unequal.bending_stiffness * bending,
        )
        return solve(changed, values[6:9], values[:3], values[3:6])

    values = np.concatenate([LOAD, np.zeros(6)])
    shape = shape_at(values)
    analytic = np.hstack([shape.compliance, shape.by_pressure, shape.by_stiffness])
    for column, step in enumerate(np.diag(np.repeat([1e-6, 1e-7, 10, 1e-4, 1e-4], 3))):
        after, before = shape_at(values + step), shape_at(values - step)
        turn = Rotation.from_matrix(after.rotation @ before.rotation.T).as_rotvec()
        change = np.concatenate([after.position - before.position, turn]) / (2 * step.sum())
        assert_allclose(analytic[:, column], change, rtol=1e-4, atol=1e-6 * np.abs(change).max())


def test_random_pressures_converge_from_rest(actuator):
    for pressures in np.random.default_rng(4).uniform(0, 1e6, (150, 3)):
        shape = solve(actuator, pressures)
        assert shape.direction[:2] @ (pressures @ actuator.roots)[:2] < 0  # It leans away from the pressure.


def test_a_warm_start_gives_the_same_shape_in_one_iteration(actuator):
    start = solve(actuator, [8e5, 1e5, 0])
    before = start.position.copy()
    warm = solve(actuator, [8.003e5, 1e5, 0], start=start, tolerance=CONTROL_TOLERANCE)
    assert warm.iterations == 1
    assert_allclose(warm.position, solve(actuator, [8.003e5, 1e5, 0]).position, rtol=0, atol=1e-8)
    assert_allclose(start.position, before, rtol=0)
    assert solve(actuator, [8e5, 1e5, 0], start=start) is start


def test_another_actuators_shape_is_no_start(actuator, unequal):
    other = solve(unequal, [2e5, 0, 0])
    assert solve(actuator, [2e5, 0, 0], start=other).bend == pytest.approx(REFERENCE[0]["bend"])


def test_a_guess_from_a_like_actuator_gives_the_same_shape_sooner_and_a_bad_one_does_no_harm(actuator):
    cold, state = (
        solve(actuator, [8e5, 1e5, 0]),
        solve(replace(actuator, area=1.02 * actuator.area), [8e5, 1e5, 0]).state,
    )
    near, far = (solve(actuator, [8e5, 1e5, 0], guess=(k * state.strains, state.wrenches)) for k in (1, -50))
    assert_allclose([near.position, far.position], [cold.position] * 2, rtol=0, atol=1e-12)
    assert near.iterations < cold.iterations / 2


def test_wet_weight_is_a_force_along_gravity(actuator):
    heavy = replace(actuator, tip_wet_weight=3e-3)
    assert_allclose(solve(heavy, [1e5, 0, 0]).position, solve(actuator, [1e5, 0, 0], [0, 0, -3e-3]).position)
    tilted = solve(heavy, [1e5, 0, 0], [0, 1e-3, 0], down=[9.81, 0, 0])
    assert_allclose(tilted.position, solve(actuator, [1e5, 0, 0], [3e-3, 1e-3, 0]).position)


def test_the_compliance_stays_right_under_a_strong_pull(actuator):
    """A taut beam with guided ends sways by (F / T) (L - 2 tanh(k L / 2) / k), k^2 = T / EI."""
    tension, stretch = 2 / 3, 1 + 2 / 3 / 211.45 / 0.025
    length, k = 0.025 * stretch, np.sqrt(tension / (4.8055e-3 * 0.25e-3 * stretch))
    expected = (length - 2 * np.tanh(k * length / 2) / k) / 2
    assert solve(actuator, [0, 0, 0], [0, 0, 2]).compliance[0, 0] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(
    ("pressures", "force", "reason"),
    [
        ([-3e6] * 3, [0, 0, 0], "crushed"),
        ([0] * 3, [0, 0, 50], "taut"),
        ([1e300, 0, 0], [0, 0, 0], "converge"),
    ],
)
def test_a_load_beyond_the_model_gives_no_pose(actuator, pressures, force, reason):
    with pytest.raises(ComputationError, match=reason):
        solve(actuator, pressures, force)


@pytest.mark.parametrize("pressures", [[np.nan, 0, 0], [0, np.inf, 0], [1e5, 0]])
def test_bad_pressures_are_refused(actuator, pressures):
    with pytest.raises(InputError, match="three finite"):
        solve(actuator, pressures)
