from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from bathypod.bellows.solver import solve
from bathypod.control.bellows_estimator import BellowsEstimator
from bathypod.settings.model import load_settings

PRESSURES = np.array([3e5, 1e5, 5e4])
TRIALS = 150


@pytest.fixture
def estimator(bellows_settings):
    return BellowsEstimator(bellows_settings)


def estimator_with(*overrides):
    return BellowsEstimator(
        load_settings("bellows", [f"bellows.{override}" for override in overrides]).bellows
    )


def imperfect(actuator, random):
    axial, bending = np.exp(random.normal(0, 0.05, (2, 3)))
    return replace(
        actuator,
        axial_stiffness=actuator.axial_stiffness * axial,
        bending_stiffness=actuator.bending_stiffness * bending,
    )


def pose_error(tip, truth):
    turn = Rotation.from_matrix(tip.rotation @ truth.rotation.T).as_rotvec()
    return np.concatenate([tip.position - truth.position, turn])


def squared_deviations(error, covariance):
    return error @ np.linalg.solve(covariance, error)


def test_with_a_perfect_model_the_covariance_is_that_of_the_noise(actuator):
    errors = (f"estimator.{name}_error=0" for name in ("axial", "bending", "position", "angle"))
    estimator, random, truth = estimator_with(*errors), np.random.default_rng(0), solve(actuator, PRESSURES)
    scores = []
    for tick in range(TRIALS):
        estimator.add_pressures(tick, PRESSURES + random.normal(0, 1e3, 3))
        tip = estimator.estimate(tick).tip
        scores.append(squared_deviations(tip.position - truth.position, tip.covariance[:3, :3]))
    assert np.mean(scores) == pytest.approx(3, abs=0.6)


@pytest.mark.parametrize("lag", [None, 0, 1], ids=["unmeasured", "measured", "measured earlier"])
def test_the_covariance_covers_the_models_error(estimator, actuator, lag):
    random, scores = np.random.default_rng(1), []
    for _ in range(TRIALS):
        truth = solve(imperfect(actuator, random), PRESSURES)
        unmodelled = random.normal(0, np.repeat([2.5e-5, 1e-3], 3))
        estimator.reset()
        for tick in (0, 1):
            estimator.add_pressures(0.01 * tick, PRESSURES + random.normal(0, 1e3, 3))
        if lag is not None:
            estimator.add_measured_tip(
                0.01 * (1 - lag), truth.position + unmodelled[:3] + random.normal(0, 5e-5, 3)
            )
        tip = estimator.estimate(0.01).tip
        scores.append(squared_deviations(pose_error(tip, truth) - unmodelled, tip.covariance))
    assert np.mean(scores) == pytest.approx(6, abs=1)


@pytest.mark.parametrize("force", [[5e-3, 0, 0], [-3e-3, 4e-3, 0]])
def test_a_sideways_contact_is_recovered_within_10_percent(estimator, actuator, force):
    random, pressures = np.random.default_rng(2), np.array([3e4, 2e4, 2e4])
    truth, errors = solve(actuator, pressures, force), []
    for tick in range(60):
        estimator.add_pressures(tick, pressures + random.normal(0, 1e3, 3))
        estimator.add_measured_tip(tick, truth.position + random.normal(0, 5e-5, 3))
        contact = estimator.estimate(tick).tip.contact
        errors.append(contact.force - force)
    assert np.abs(np.array(errors)[:, :2]).max() < 0.5e-3
    assert np.linalg.norm(np.mean(errors, axis=0)) < 0.1e-3
    assert 1 < contact.sideways_deviation / np.std(errors, axis=0)[:2].max() < 2


@pytest.mark.parametrize("axial", [-0.04, 0.05, 0.5])
def test_an_axial_force_never_falls_outside_the_stated_certainty(estimator, actuator, axial):
    random, force = np.random.default_rng(3), np.array([2e-3, 0, axial])
    truth, scores = solve(actuator, [0, 0, 0], force), []
    for tick in range(25):
        estimator.add_pressures(tick, random.normal(0, 1e3, 3))
        estimator.add_measured_tip(tick, truth.position + random.normal(0, 5e-5, 3))
        contact = estimator.estimate(tick).tip.contact
        scores.append(squared_deviations(contact.force - force, contact.covariance))
    assert 0.5 < np.mean(scores) < 4.5
    assert contact.force[2] == pytest.approx(axial, abs=0.1)


def test_a_lagging_camera_makes_no_phantom_force(estimator, actuator):
    for tick in range(12):
        estimator.add_pressures(0.01 * tick, [1e4 * tick, 0, 0])
    estimator.add_measured_tip(0.045, solve(actuator, [4.5e4, 0, 0]).position)
    tip = estimator.estimate(0.11).tip
    assert np.linalg.norm(tip.contact.force) < 1e-5
    assert_allclose(tip.position, solve(actuator, [1.1e5, 0, 0]).position, atol=1e-6)


@pytest.mark.parametrize(
    ("stamp", "position"), [(0.5, [0, 0, 0.025]), (1, [np.nan, 0, 0.025]), (1, [1, 1, 1])]
)
def test_an_old_or_impossible_tip_gives_no_force(estimator, stamp, position):
    estimator.add_pressures(0.5, [0, 0, 0])
    estimator.add_pressures(1, [0, 0, 0])
    estimator.add_measured_tip(stamp, position)
    estimate = estimator.estimate(1)
    assert estimate.tip.contact is None
    assert not estimate.stale
    assert ("ignored" in estimate.problem) == (position == [1, 1, 1])
    assert_allclose(estimate.tip.position, [0, 0, 0.025], atol=1e-12)


def test_pressures_are_matched_by_name_even_across_messages(estimator, actuator):
    estimator.add_pressures(0, [5e4, 9e9, 3e5], ["bellows_c", "neck", "bellows_a"])
    waiting = estimator.estimate(0)
    assert (waiting.tip, waiting.stale, waiting.problem) == (None, True, "no recent pressure for bellows_b")
    estimator.add_pressures(0, [1e5], ["bellows_b"])
    assert_allclose(estimator.estimate(0).tip.position, solve(actuator, PRESSURES).position, atol=1e-8)


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
def test_a_bad_value_is_bridged_less_certainly_until_it_is_stale(estimator, bad):
    estimator.add_pressures(0, PRESSURES)
    good = estimator.estimate(0).tip
    estimator.add_pressures(0.1, [bad, *PRESSURES[1:]])
    bridged = estimator.estimate(0.1)
    assert not bridged.stale
    assert_allclose(bridged.tip.position, good.position)
    assert bridged.tip.covariance[1, 1] > 10 * good.covariance[1, 1]
    estimator.add_pressures(0.3, [bad, *PRESSURES[1:]])
    assert estimator.estimate(0.3).stale
    estimator.add_pressures(0.4, PRESSURES)
    assert not estimator.estimate(0.4).stale


def test_silence_makes_it_stale(estimator):
    estimator.add_pressures(5, PRESSURES)
    assert not estimator.estimate(5.19).stale
    assert (estimator.estimate(5.21).stale, estimator.estimate(5.21).stamp) == (True, 5)


def test_repeated_or_malformed_samples_and_unchanged_inputs_keep_the_last_answer(estimator):
    estimator.add_pressures(1, PRESSURES)
    first = estimator.estimate(1).tip
    for stamp, pressures in (1, 2 * PRESSURES), (np.nan, 2 * PRESSURES), (1.01, [0, 0]), (1.02, PRESSURES):
        estimator.add_pressures(stamp, pressures)
        assert estimator.estimate(1.02, down=[1, 0, 0]).tip is first
    assert estimator.estimate(1.02).stamp == 1.02


def test_an_earlier_stamp_starts_afresh(estimator):
    estimator.add_pressures(9, PRESSURES)
    estimator.estimate(9)
    estimator.add_pressures(0, [0, 0, 0])
    assert (estimator.estimate(0).stamp, estimator.estimate(0).tip.shape.bend) == (0, 0)


def test_gravity_moves_a_heavy_tip_and_buckling_is_no_pose(actuator):
    estimator = estimator_with("tip_wet_weight=60 mN")
    estimator.add_pressures(0, [0, 0, 0])
    hanging = estimator.estimate(0, down=[0.1, 0, 1])
    force = 0.06 * np.array([0.1, 0, 1]) / np.hypot(0.1, 1)
    assert_allclose(hanging.tip.position, solve(actuator, [0, 0, 0], force).position, atol=1e-8)
    estimator.add_pressures(0.01, [0, 0, 0])
    upright = estimator.estimate(0.01, down=[0, 0, -1])
    assert (upright.stale, upright.stamp) == (True, 0)
    assert "unstable" in upright.problem
