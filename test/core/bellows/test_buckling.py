from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.spatial.transform import Rotation

from bathypod.bellows import newton
from bathypod.bellows.solver import TOLERANCE, UnstableError, solve
from bathypod.bellows.sweep import empty_state


def test_an_axial_push_buckles_it_at_eulers_load(actuator):
    euler = 3 * np.pi**2 * (4.8055e-3 * 0.25e-3) / 0.025**2  # Three columns with guided ends.
    with pytest.raises(UnstableError) as caught:
        solve(actuator, [0, 0, 0], [0, 0, -0.06])
    assert 0.06 * caught.value.fraction == pytest.approx(euler, rel=0.04)
    assert solve(actuator, [0, 0, 0], [0, 0, -0.054]).bend < 1e-9


@pytest.mark.parametrize("push", [0.1, 0.25, 0.3, 0.4, 0.46, 0.6, 1.0])
def test_no_harder_push_is_stable_again(actuator, push):
    with pytest.raises(UnstableError):
        solve(actuator, [0, 0, 0], [0, 0, -push])


def test_a_warm_start_is_no_way_past_buckling(actuator):
    with pytest.raises(UnstableError, match="unstable"):
        solve(actuator, [0, 0, 0], [0, 0, -0.06], start=solve(actuator, [0, 0, 0], [0, 0, -0.05]))


def test_a_snap_through_is_reported_as_unstable(actuator):
    load = [5e5, 2.3e5, 6.8e5], [0.028, -0.047, -0.026]
    with pytest.raises(UnstableError) as caught:
        solve(actuator, *load)
    early, late = (
        solve(actuator, *share * caught.value.fraction * np.array(load)) for share in (0.5, 0.9999)
    )
    assert np.trace(late.compliance) > 10 * np.trace(early.compliance)


def plate_poses(actuator, strains):
    """The plate as each bellows would have it, for a batch of strains, by plain forward kinematics."""
    turns = (
        Rotation.from_euler("XYZ", strains[..., 1:].reshape(-1, 3))
        .as_matrix()
        .reshape(*strains.shape[:3], 3, 3)
    )
    rotation, point = np.eye(3), actuator.roots
    for section in range(actuator.sections):
        step = actuator.length / actuator.sections + strains[:, :, section, :1]
        point, rotation = point + step * rotation[..., 2], rotation @ turns[:, :, section]
    return rotation, point - np.einsum("nbij,bj->nbi", rotation, actuator.roots)


def least_curvature(actuator, state):
    """The least eigenvalue of the Lagrangian's dense Hessian, over motions that keep the plate whole."""
    stiffness = np.broadcast_to(actuator.springs.stiffness[:, None], state.strains.shape).ravel()
    steps = np.diag(1e-3 * np.sqrt(stiffness.min() / stiffness))

    def work_and_constraints(changes):
        rotation, point = plate_poses(actuator, state.strains + changes.reshape(-1, *state.strains.shape))
        turn = Rotation.from_matrix((rotation[:, 1:] @ rotation[:, :1].mT).reshape(-1, 3, 3)).as_rotvec()
        gaps = (point[:, 1:] - point[:, :1]).reshape(-1, 6) / actuator.length
        return np.column_stack([point[:, 0] @ state.load[3:6], gaps, turn.reshape(-1, 6)])

    slopes = (work_and_constraints(steps) - work_and_constraints(-steps)) / 2
    spring_loads = stiffness.reshape(state.strains.shape) * state.strains
    spring_loads[..., 0] -= (state.pressures * actuator.area)[:, None]
    multipliers = np.linalg.lstsq(slopes[:, 1:], steps @ spring_loads.ravel() - slopes[:, 0])[0]
    free = null_space(slopes[:, 1:].T).T @ steps
    sums, differences = free[:, None] + free, free[:, None] - free
    work = [work_and_constraints(changes) @ [1, *multipliers] for changes in (sums, -sums, differences)]
    geometric = (work[0] + work[1] - 2 * work[2].reshape(len(free), -1).T.ravel()).reshape(len(free), -1) / 4
    geometric = (geometric + geometric.T) / 2
    if actuator.by_volume:  # The liquid is a spring on each bellows' whole stretch.
        swept = free.reshape(len(free), *state.strains.shape)[..., 0].sum(axis=2) * actuator.area
        geometric -= swept / actuator.capacitance @ swept.T
    return np.linalg.eigvalsh(free * stiffness @ free.T - geometric)[0] / (1e-6 * stiffness.min())


@pytest.mark.parametrize(
    ("pressures", "force"),
    [([0, 0, 0], [1e-3, 0, -0.07]), ([5e5, 1e5, 0], [0, 5e-3, -0.07]), ([1.2e6, 0, 0], [0, 0.02, -0.06])],
)
def test_stability_ends_where_the_dense_hessian_turns_singular(actuator, pressures, force):
    coarse = replace(actuator, sections=5)
    load = np.array([*pressures, *force, 0, 0, 0])
    with pytest.raises(UnstableError) as caught:
        solve(coarse, pressures, force)
    near, nearer = (solve(coarse, *np.split(share * caught.value.fraction * load, 3)) for share in (0.9, 1))
    assert -1e-4 < least_curvature(coarse, nearer.state) < 0.05 * least_curvature(coarse, near.state)


@pytest.mark.parametrize("by_volume", [False, True])
def test_a_bellows_buckling_between_held_ends_is_found(actuator, by_volume):
    """Two stiff bellows hold the plate steady, while the soft one between them bows."""
    lopsided = replace(actuator, sections=5, bending_stiffness=actuator.bending_stiffness * [1, 300, 300])
    lopsided, state = replace(lopsided, by_volume=by_volume), empty_state(5)
    state.load[:] = [0, 0, 0, 0, 0, -0.3, 0, 0, 0, 0, 0, 0]
    outcome, _, sensitivity = newton.settle(lopsided.springs, lopsided.rest, state, TOLERANCE)
    assert np.linalg.eigvalsh(sensitivity[:6, :6])[0] > 0
    assert least_curvature(lopsided, state) < 0
    assert outcome == newton.UNSTABLE


def test_held_liquid_steadies_a_bowed_bellows_that_pressure_would_not(actuator):
    stiffnesses = {
        "axial_stiffness": actuator.axial_stiffness * [0.0087, 1, 1],
        "bending_stiffness": actuator.bending_stiffness * [1, 300, 300],
    }
    pressed = replace(actuator, sections=5, **stiffnesses)
    shape = solve(replace(pressed, by_volume=True), [2.4e-9, 6e-10, 6e-10], [0, -0.066, -0.096])
    assert least_curvature(pressed, shape.state) < 0 < least_curvature(shape.actuator, shape.state)
