"""`bathypod fit` on steps of pressure that come from closed forms."""

import json
import math

import numpy as np
import pytest
import yaml

from bathypod import Commands, Simulator, fit_valve, load_robot

TIMES, AIR = np.arange(0, 4, 0.01), 101_325


@pytest.fixture
def log(tmp_path):
    def write(pressures, name="step.csv"):
        noisy = pressures + np.random.default_rng(0).normal(0, 1500, len(pressures))
        np.savetxt(
            tmp_path / name,
            np.c_[1e3 * TIMES, noisy / 1e3],
            "%.1f",
            ",",
            header="Time (ms),Pressure (kPa)",
            comments="",
        )
        return tmp_path / name

    return write


def wide_open(conductance, volume, supply, start=0.5):
    """ISO 6358 fills a fixed volume steadily up to the critical ratio, and then as a sine."""
    ratio = AIR / (supply + AIR) + np.maximum(TIMES - start, 0) * conductance * AIR / volume
    subsonic = 0.3 + 0.7 * np.sin(np.minimum((ratio - 0.3) / 0.7, math.pi / 2))
    return np.where(ratio < 0.3, ratio, subsonic) * (supply + AIR) - AIR


def test_a_valve_that_opens_wide_gives_its_nominal_flow():
    pressures = wide_open(1e-9, 1e-4, 6e5) + np.random.default_rng(0).normal(0, 1500, len(TIMES))
    found = fit_valve({"time": TIMES, "pressure": pressures}, supply=6e5, volume=1e-4)
    assert found.valves.nominal_flow == pytest.approx(4.24e5 * 1e-9, rel=0.03)
    assert (found.rms_error < 2500, found.problems) == (True, [])
    assert (found.undetermined, "fill_lag" in found.yaml) == (["fill_lag"], False)


def test_small_steps_give_both_lags_and_say_that_the_flow_is_not_known(bathypod, log, tmp_path):
    up, down = (1e5 * np.exp(-np.maximum(TIMES - 1, 0) / lag) for lag in (0.1, 0.25))
    files = log(4e5 - up), log(3e5 + down, "down.csv")
    found = bathypod(
        "fit", *files, "--supply=10bar", "--volume=0.1L", "--plot", tmp_path / "fit.png", "--json"
    ).json
    assert found["valves"] == pytest.approx({"supply": 1e6, "fill_lag": 0.1, "vent_lag": 0.25}, rel=0.05)
    assert "no limit on the flow" in found["problems"][0]


def test_what_it_prints_makes_the_simulator_repeat_the_log(bathypod, log):
    pressures = wide_open(1e-9, 1e-4, 5e5, start=0.0)
    simulator = Simulator(
        load_robot(
            "chain", [f"valves={json.dumps(yaml.safe_load(bathypod('fit', log(pressures)).out)['valves'])}"]
        ),
        rigid=True,
    )
    simulator.set_pressures(0.0)
    simulated = []
    for _ in TIMES:
        simulator.advance(Commands(muscle_pressures=np.full(8, 5e5)))
        simulated.append(simulator.sense().muscle_pressures[0])
    assert simulated == pytest.approx(pressures, abs=1.5e4)


@pytest.mark.parametrize(
    ("pressures", "message"),
    [
        (0 * TIMES + 3e5, "one step"),
        (3e5 * np.sin(TIMES * math.pi / 4), "one step"),
        (5e5 * (TIMES > 1), "log it faster"),
        (-6e4 * (1 - np.exp(-np.maximum(TIMES - 1, 0) / 0.2)) - 5e3, "check its sign"),
    ],
)
def test_a_log_with_no_usable_step_is_refused(bathypod, log, pressures, message):
    outcome = bathypod("fit", log(pressures))
    assert (outcome.code, message in outcome.err) == (2, True)
