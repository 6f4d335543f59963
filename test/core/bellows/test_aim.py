from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bathypod.base.errors import InputError
from bathypod.bellows.aim import aim
from bathypod.bellows.solver import solve
from bathypod.bellows.workspace import map_workspace


def angle(first, second):
    return np.arctan2(np.linalg.norm(np.cross(first, second)), np.dot(first, second))


@pytest.fixture(scope="module")
def actuator(actuator):
    """The paper's, in fewer sections, since the search does not depend on their number."""
    return replace(actuator, sections=10)


@pytest.fixture(scope="module")
def workspace(actuator):
    return map_workspace(actuator, samples=9)


def test_a_direction_and_an_extension_give_back_their_pressures(actuator):
    for pressures in np.random.default_rng(1).uniform(0, 1.5e6, (30, 3)):
        goal = solve(actuator, pressures)
        found = aim(actuator, goal.direction, goal.extension)
        assert found.reached
        assert angle(solve(actuator, found.shape.pressures).direction, goal.direction) < 1e-5
        assert_allclose(found.shape.pressures, pressures, atol=10)


def test_a_bellows_that_is_not_needed_gets_exactly_no_pressure(actuator):
    goal = solve(actuator, [2e5, 0, 0])
    assert aim(actuator, goal.direction, goal.extension).shape.pressures[1:].tolist() == [0, 0]


def test_a_direction_alone_leaves_one_bellows_vented(actuator):
    for pressures in np.random.default_rng(2).uniform(0, 1e6, (10, 3)):
        direction = solve(actuator, pressures).direction
        found = aim(actuator, 7 * direction)
        assert angle(solve(actuator, found.shape.pressures).direction, direction) < 1e-5
        assert found.shape.pressures.min() == pytest.approx(0, abs=2)


def test_straight_ahead_needs_no_pressure_even_with_a_vacuum_to_hand(actuator):
    assert_allclose(aim(replace(actuator, min_pressure=-9e4), [0, 0, 1]).shape.pressures, 0, atol=2)


def test_it_allows_for_the_tips_weight(actuator):
    heavy, down = replace(actuator, tip_wet_weight=0.01), [1, 0, 0]
    pressures = aim(heavy, [0, 0.3, 1], down=down).shape.pressures
    assert angle(solve(heavy, pressures, down=down).direction, [0, 0.3, 1]) < 1e-5
    assert angle(solve(actuator, pressures).direction, [0, 0.3, 1]) > 0.005


def test_out_of_reach_nothing_in_the_workspace_is_nearer(actuator, workspace):
    for direction in [[0, 0, -1], *np.random.default_rng(3).normal([0, 0, -1], [1, 1, 0.3], (12, 3))]:
        found = aim(actuator, direction)
        nearest = np.arccos((workspace.directions @ direction).max() / np.linalg.norm(direction))
        assert not found.reached
        assert found.direction_error == pytest.approx(angle(found.shape.direction, direction))
        assert found.direction_error < nearest + 1e-5
        assert 0 <= found.shape.pressures.min() <= found.shape.pressures.max() <= 1.5e6


def test_an_extension_out_of_reach_costs_no_direction(actuator):
    found = aim(actuator, [0.2, 0, 1], extension=0.05)
    assert not found.reached
    assert found.direction_error < 1e-5
    assert found.shape.pressures.max() == pytest.approx(1.5e6, abs=2)
    assert found.extension_error == pytest.approx(found.shape.extension - 0.05)


def test_it_stops_short_of_pressures_that_buckle_it(actuator):
    found = aim(actuator, [0, 0, 1], extension=0.014, force=[0, 0, -0.045])
    assert not found.reached
    assert solve(actuator, found.shape.pressures * 0.999, [0, 0, -0.045]).extension > 0.002


def test_a_warm_aim_follows_a_moving_goal_and_rests_on_a_still_one(actuator):
    found = aim(actuator, [0.4, 0, 1])
    for bearing in np.linspace(0, 2 * np.pi, 40):
        direction = [0.4 * np.cos(bearing), 0.4 * np.sin(bearing), 1]
        found = aim(actuator, direction, start=found.shape)
        assert angle(found.shape.direction, direction) < 1e-5
    assert aim(actuator, direction, start=found.shape).shape is found.shape


@pytest.mark.parametrize("direction", [[0, 0, 0], [np.nan, 0, 1], [1, 0]])
def test_what_is_no_direction_is_refused(actuator, direction):
    with pytest.raises(InputError, match="direction"):
        aim(actuator, direction)


def test_the_workspace_holds_every_pose(actuator, workspace):
    assert workspace.unsolved_fraction == 0
    assert workspace.extensions.max() == pytest.approx(1.5e6 * 2.0106e-6 / 211.45)
    for pressures in np.random.default_rng(5).uniform(0, 1.5e6, (30, 3)):
        position = solve(actuator, pressures).position
        assert (workspace.positions.min(axis=(0, 1, 2)) < position).all()
        assert (workspace.positions.max(axis=(0, 1, 2)) > position).all()


def test_the_workspace_leaves_out_what_buckles(actuator):
    assert 0 < map_workspace(replace(actuator, sections=10), [0, 0, -0.04], samples=3).unsolved_fraction < 1
