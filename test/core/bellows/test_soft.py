from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bathypod.bellows.aim import aim
from bathypod.bellows.solver import UnstableError, solve


@pytest.fixture(scope="module")
def soft(actuator):
    extras = {"axial_stiffening": 8e-7, "bending_stiffening": -4e-7, "tip_length": 0.01, "wet_weight": 0.01}
    return replace(actuator, sections=30, down=(0.6, 0.0, -0.8), **extras)


def test_a_bellows_that_stiffens_extends_less(actuator):
    extension = solve(replace(actuator, axial_stiffening=1e-6), [5e5] * 3).extension
    assert extension == pytest.approx(5e5 * actuator.area[0] / actuator.axial_stiffness[0] / 1.5)


def test_held_level_it_sags_as_a_guided_beam_under_its_own_weight(actuator):
    level = replace(actuator, sections=2000, axial_stiffness=1e3 * actuator.axial_stiffness, wet_weight=1e-4)
    shape = solve(level, [0, 0, 0], down=(1, 0, 0))
    sag = 1e-4 * actuator.length**2 / (24 * actuator.bending_stiffness[0])
    assert shape.centre_lines[0, [1000, 2000], 0] == pytest.approx([9 / 16 * sag, sag], rel=0.005)


def test_upright_it_buckles_under_its_own_weight_as_a_guided_column(actuator):
    """At w L^2 / EI = 18.96 (Wang, Wang and Reddy, Exact Solutions for Buckling of Structural Members, ch. 2)."""
    scale = actuator.bending_stiffness[0] / actuator.length
    upright = replace(
        actuator, sections=1000, axial_stiffness=1e3 * actuator.axial_stiffness, wet_weight=25 * scale
    )
    with pytest.raises(UnstableError) as caught:
        solve(upright, [0, 0, 0])
    assert 25 * caught.value.fraction == pytest.approx(18.96, rel=0.005)


def test_a_force_on_a_rigid_tip_is_that_force_and_its_moment_on_the_plate(actuator):
    force = np.array([2e-3, -1e-3, 0])
    tipped = solve(replace(actuator, tip_length=0.02), [3e5, 0, 1e5], force)
    plain = solve(actuator, [3e5, 0, 1e5], force, np.cross(0.02 * tipped.direction, force))
    assert_allclose(tipped.position, plain.position + 0.02 * plain.direction, atol=1e-10)


def test_its_derivatives_agree_with_differences(soft):
    load = np.array([4e5, 1e5, 0, 2e-3, 0, 0, 0, 0, 0])
    shape = solve(soft, *np.split(load, 3))
    exact = np.c_[shape.by_pressure, shape.compliance][:3]
    for column, step in enumerate(np.diag(np.repeat([10, 1e-6, 1e-8], 3))):
        ahead, behind = (solve(soft, *np.split(load + way * step, 3)).position for way in (1, -1))
        assert_allclose((ahead - behind) / 2, exact[:, column] * step[column], rtol=1e-4, atol=1e-12)


def test_it_can_be_aimed(soft):
    found = aim(soft, [0.3, 0.1, 1], extension=0.002)
    assert found.reached
    assert np.linalg.norm(found.shape.position) == pytest.approx(soft.length + 0.012, abs=1e-6)
