from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bathypod import InputError, solve_bellows
from bathypod.bellows.solver import UnstableError, solve
from bathypod.control.bellows_estimator import BellowsEstimator


@pytest.fixture(scope="module")
def soft(actuator):
    keys = {"axial_stiffening": 4e-7, "bending_stiffening": -3e-7, "wet_weight": 2e-3, "swelling": 1e-15}
    return replace(actuator, sections=20, down=(1, 0, -1), **keys)


def test_equal_volumes_share_out_between_stretch_and_capacitance():
    area, stiffness, capacitance = 2.0106e-6, 211.45, 1e-15 + 2.0106e-6 * 0.025 / 2.2e9
    result = solve_bellows(
        "bellows", volumes="5uL,5uL,5uL", overrides=["bellows.line_capacitance=0.1 uL/bar"]
    )
    pressure = 5e-9 / (area**2 / stiffness + capacitance)
    assert_allclose(result.pressures, pressure)
    assert result.extension == pytest.approx(pressure * area / stiffness)
    assert result.compliance[2, 2] == pytest.approx(1 / (3 * (stiffness + area**2 / capacitance)))


def test_the_volumes_of_a_shape_give_that_shape_and_its_pressures(soft):
    load = [2e-3, -1e-3, 5e-3], [0, 1e-5, 2e-5]
    pressed = solve(soft, [9e5, 1e5, 4e5], *load)
    filled = solve(replace(soft, by_volume=True), pressed.volumes, *load)
    assert_allclose(filled.centre_lines, pressed.centre_lines, atol=1e-11)
    assert_allclose(filled.pressures, pressed.pressures, rtol=1e-8)
    assert_allclose(filled.by_pressure, pressed.by_pressure, atol=1e-14)


def test_the_derivatives_are_those_at_held_volumes_and_are_reciprocal(soft):
    hydraulic, load = replace(soft, by_volume=True), np.array([9e-9, 1e-9, 4e-9, 2e-3, -1e-3, 5e-3])
    shape = solve(hydraulic, *np.split(load, 2))
    exact = shape.sensitivity[np.ix_([0, 1, 2, 6, 7, 8], [6, 7, 8, 0, 1, 2])]
    for column, step in enumerate(np.diag(1e-4 * load)):
        more, less = (solve(hydraulic, *np.split(load + each, 2)) for each in (step, -step))
        change = np.r_[more.position - less.position, more.pressures - less.pressures]
        assert_allclose(change / (2 * step[column]), exact[:, column], rtol=1e-4)
    assert_allclose(exact[3:, 3:], -exact[:3, :3].T, rtol=1e-6)  # Maxwell's relation, for the work p dV.


def test_held_liquid_keeps_the_plate_from_tilting(actuator):
    """Soft, close bellows under pressure buckle as a cantilever, and full ones as a column with guided ends."""
    limp = replace(
        actuator, offset=1e-3, area=actuator.area * 10, axial_stiffness=actuator.axial_stiffness / 1000
    )
    limp = replace(limp, length=0.025, sections=200)
    guided = 3 * np.pi**2 * limp.bending_stiffness[0] / limp.length
    with pytest.raises(UnstableError) as caught:
        solve(replace(limp, by_volume=True), [0, 0, 0], [0, 0, -2 * guided])
    assert 2 * caught.value.fraction == pytest.approx(1, rel=0.01)
    with pytest.raises(UnstableError) as caught:
        solve(limp, [2 * guided / (3 * limp.area[0])] * 3, [0, 0, -2 * guided])
    assert 2 * caught.value.fraction == pytest.approx(1 / 4, rel=0.02)


def test_the_volumes_of_an_aim_point_the_tip(bathypod):
    push = "--tip-force", "3mN,0,0", "--json"
    found = bathypod("bellows", "bellows", "--aim", "1,-1,3", "--extension", "4mm", "--by-volume", *push).json
    again = bathypod("bellows", "bellows", "--volumes", ",".join(map(str, found["volumes"])), *push).json
    assert found["reached"]
    assert_allclose(again["direction"], np.array([1, -1, 3]) / np.sqrt(11), atol=2e-5)
    assert again["extension"] == pytest.approx(4e-3, abs=1e-6)


def test_an_aim_by_volume_keeps_to_the_limits_of_pressure():
    found, pressed = (solve_bellows("bellows", aim="1,0,-1", by_volume=by) for by in (True, False))
    assert not found.reached
    assert_allclose(found.pressures, pressed.pressures, atol=50)


@pytest.mark.parametrize(
    ("volumes", "message"),
    [("40uL,40uL,40uL", "max_pressure"), ("-3uL,-3uL,-3uL", "cavitate"), ("3,0,0", "unit missing")],
)
def test_volumes_that_cannot_be_borne_are_refused(volumes, message):
    with pytest.raises(InputError, match=message):
        solve_bellows("bellows", volumes=volumes)


def test_the_estimator_finds_the_tip_and_a_force_from_volumes(bellows_settings, actuator):
    estimator, truth = (
        BellowsEstimator(bellows_settings, by_volume=True),
        solve(actuator, [3e5, 1e5, 0], [5e-3, 0, 0]),
    )
    estimator.add_volumes(0.0, solve(actuator, [2e5, 0, 0]).volumes)
    assert_allclose(estimator.estimate(0.0).tip.shape.heights, [0.0266, 0.02475, 0.02475], atol=2e-5)
    estimator.add_volumes(0.1, truth.volumes)
    estimator.add_measured_tip(0.1, truth.position)
    assert_allclose(estimator.estimate(0.1).tip.contact.force, [5e-3, 0, 0], atol=7e-4)
    assert estimator.estimate(1.0).problem.startswith("no recent volume")
    with pytest.raises(InputError, match="takes volumes"):
        estimator.add_pressures(1.0, [0, 0, 0])
