"""Our solver of quadratic programs against DAQP, each started from what the last program left behind."""

import daqp
import numpy as np
import pytest

from bathypod.control.muscles.quadratic import quadratic_program, solve_program


@pytest.mark.parametrize("heavy", [1.0, 1e10])
def test_it_finds_the_least_cost_or_that_there_is_no_answer(heavy):
    """The `heavy` weight is on two rows, as the torques' is. One cut is repeated, and one unknown is pinned."""
    random, unknowns, cuts, refused = np.random.default_rng(0), 8, 5, 0
    program = quadratic_program(unknowns, cuts)
    for _ in range(300):
        rates, normals = random.normal(size=(2, unknowns)) / 8, random.normal(size=(cuts, unknowns))
        cost = np.diag(random.uniform(0.1, 1, unknowns)) + heavy * rates.T @ rates
        linear = random.normal(size=unknowns) + heavy * rates.T @ random.normal(0, 0.1, 2)
        lower = np.r_[-random.random(unknowns), random.normal(0.3, 1, cuts)]
        upper = np.r_[random.random(unknowns), np.full(cuts, 1e30)]
        normals[-1], lower[-1], upper[0] = normals[0], lower[unknowns], lower[0]
        program.matrix[:], program.rows["linear"][:unknowns] = np.vstack([cost, normals]), linear
        program.rows["lower"], program.rows["upper"] = lower, upper
        is_feasible = daqp.solve(np.eye(unknowns), 0 * linear, normals, upper, lower)[2] > 0
        refused += not is_feasible
        assert solve_program(program, cuts) == is_feasible
        expected, _, status, _ = daqp.solve(cost, linear, normals, upper, lower)
        if status > 0:  # DAQP gives up on a few of the heavy ones.
            assert program.answer == pytest.approx(expected, abs=1e-4)
    assert 20 < refused < 200
