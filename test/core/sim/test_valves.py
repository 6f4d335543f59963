import math

import numpy as np
import pytest

from bathypod.robot.description import load_robot
from bathypod.signals import Commands
from bathypod.sim.simulator import Simulator


def respond(pressure, seconds, *overrides):
    """The example chain, locked straight, from its 0.3 MPa."""
    simulator = Simulator(load_robot("chain", overrides), rigid=True)
    simulator.advance(Commands(muscle_pressures=np.full(8, pressure)))
    simulator.step(round(seconds / simulator.dt))
    return simulator.sense()


def test_a_small_step_follows_the_lag_of_its_own_direction_and_channel():
    lags = "valves={fill_lag: 30 ms, vent_lag: 50 ms, channels: {tri: {vent_lag: 100 ms}}}"
    assert respond(3.1e5, 0.03, lags).muscle_pressures == pytest.approx(3.1e5 - 1e4 / math.e, abs=5)
    left = respond(2.9e5, 0.1, lags).muscle_pressures - 2.9e5
    assert left == pytest.approx([1e4 / math.e**2] * 6 + [1e4 / math.e] * 2, abs=5)


def test_it_stays_shut_inside_its_deadband_but_vents_fully():
    assert respond(3.04e5, 1, "valves.deadband=5 kPa").muscle_pressures == pytest.approx(3e5)
    assert respond(3.2e5, 1, "valves.deadband=5 kPa").muscle_pressures == pytest.approx(3.15e5)
    assert respond(0.0, 1, "valves.deadband=5 kPa").muscle_pressures == pytest.approx(0, abs=1)


def test_a_choked_valve_fills_at_a_steady_rate_and_vents_exponentially():
    valves = "valves={supply: 30 bar, fill_rate: 1 bar/s, vent_rate: 6.2 bar/s}"
    assert respond(5e5, 1, valves).muscle_pressures == pytest.approx(4e5, rel=1e-3)
    absolute = 401_325 * math.exp(-6.2e5 / 3_101_325 * 0.5)
    assert respond(0.0, 0.5, valves).muscle_pressures == pytest.approx(absolute - 101_325, rel=1e-3)


def test_depth_takes_its_pressure_off_the_supply():
    deep = "water.depth=30", "valves.supply=7 bar"
    assert respond(5e5, 2, *deep).muscle_pressures == pytest.approx(7e5 - 1025 * 9.81 * 30, rel=1e-3)


def test_air_is_what_boyles_law_puts_in_and_venting_gives_none_back():
    lengths = [math.hypot(0.03, 0.009)] * 6 + [math.hypot(0.21, 0.009)] * 2
    litres = 1e3 * math.pi / 4 * 0.0013**2 * sum(lengths)
    assert respond(5e5, 1).air == pytest.approx(litres * 2e5 / 101_325, rel=1e-3)
    assert respond(1e5, 1).air == pytest.approx(0, abs=1e-9)


def test_noise_has_its_size_and_its_seed_and_a_delay_holds_readings_back():
    def readings(*overrides):
        simulator, rows = Simulator(load_robot("chain", overrides), rigid=True), []
        for _ in range(100):
            rows.append(simulator.sense().muscle_pressures)
            simulator.advance(Commands(muscle_pressures=np.full(8, 4e5)))
        return np.array(rows)

    clean, noisy = readings(), readings("sensors.pressure_noise=2 kPa")
    assert (noisy - clean).std() == pytest.approx(2000, rel=0.1)
    assert np.array_equal(noisy, readings("sensors.pressure_noise=2 kPa"))
    assert not np.array_equal(noisy, readings("sensors.pressure_noise=2 kPa", "sensors.seed=1"))
    assert np.array_equal(readings("sensors.delay=20 ms")[2:], clean[:-2])
