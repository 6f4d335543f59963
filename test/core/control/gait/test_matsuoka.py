import numpy as np
import pytest
from scipy.integrate import solve_ivp

from bathypod.control.gait.matsuoka import cycle_phase, limit_cycle, phasor
from bathypod.settings.gait import GaitSettings


def test_the_cycle_is_that_of_an_accurate_integration_at_the_papers_drive():
    def rates(_, state):
        u, v = state[:2], state[2:]
        y = np.maximum(u, 0)
        return np.r_[(1.4 - u - 2 * y[::-1] - 3 * v) / 0.15, (y - v) / 0.45]

    def rises(_, state):
        return state[0] - state[1]

    rises.direction = 1
    solution = solve_ivp(rates, (0, 10), [0.1, 0, 0, 0], events=rises, max_step=0.005)
    neurons = limit_cycle(GaitSettings()).neurons[0]
    assert neurons["period"] == pytest.approx(np.diff(solution.t_events[0])[-1], rel=0.005)
    assert 1.4 * neurons["amplitude"] == pytest.approx(solution.y[0, -400:].max(), rel=0.01)


def test_the_period_is_linear_in_tau1():
    slow, fast = (limit_cycle(GaitSettings(tau1=tau)).neurons["period"] for tau in (0.6, 0.05))
    assert slow / fast == pytest.approx(12)


def test_the_phase_advances_evenly_in_time():
    cycle = limit_cycle(GaitSettings())
    phases = [cycle_phase(cycle.neurons[0], *phasor(cycle.neurons[0], state)) for state in cycle.states]
    assert np.unwrap(phases, period=1) - phases[0] == pytest.approx(
        np.arange(len(phases)) / len(phases), abs=0.005
    )
