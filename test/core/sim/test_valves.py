"""The air in the example chain's muscles, which are made large here, and locked straight unless they are moved."""

import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from bathypod import InputError, walk
from bathypod.devices.signals import Commands
from bathypod.fluid.air import stored_air
from bathypod.muscle.laws import enclosed_volume
from bathypod.robot.description import load_robot
from bathypod.sim.simulator import Simulator

NORMAL, NO_HOSE = 101_325, "valves.hose.length=0"
LENGTHS = np.array([math.hypot(0.03, 0.009)] * 6 + [math.hypot(0.21, 0.009)] * 2)
LARGE = f"muscle_types.{next(iter(load_robot('chain').settings.muscle_types))}.diameter=20 mm"
VOLUMES = math.pi / 4 * 0.02**2 * LENGTHS


def started(pressure, *overrides, start=3e5, rigid=True):
    simulator = Simulator(load_robot("chain", [LARGE, "chain.link_mass=50 kg", *overrides]), rigid=rigid)
    simulator.set_pressures(start)
    simulator.advance(Commands(muscle_pressures=np.full(8, pressure)))
    return simulator


def respond(pressure, seconds, *overrides, start=3e5):
    simulator = started(pressure, *overrides, start=start)
    simulator.step(round(seconds / simulator.dt))
    return simulator.sense()


def test_a_small_step_follows_the_lag_of_its_own_direction_and_channel():
    lags = "valves={fill_lag: 30 ms, vent_lag: 50 ms, hose: {length: 0}, channels: {tri: {vent_lag: 100 ms}}}"
    assert respond(3.1e5, 0.03, lags).muscle_pressures == pytest.approx(3.1e5 - 1e4 / math.e, abs=5)
    left = respond(2.9e5, 0.1, lags).muscle_pressures - 2.9e5
    assert left == pytest.approx([1e4 / math.e**2] * 6 + [1e4 / math.e] * 2, abs=5)


def test_it_stays_shut_inside_its_deadband_but_vents_fully():
    assert respond(3.04e5, 1, "valves.deadband=5 kPa").muscle_pressures == pytest.approx(3e5)
    assert respond(3.2e5, 1, "valves.deadband=5 kPa").muscle_pressures == pytest.approx(3.15e5)
    assert respond(0.0, 1, "valves.deadband=5 kPa").muscle_pressures == pytest.approx(0, abs=1)


@pytest.mark.parametrize(
    ("size", "conductance"),
    [("conductance: 0.02 L/s/bar", 2e-10), ("nominal_flow: 5 L/min", 5 / 60e3 / 4.24e5)],
)
def test_the_filling_time_is_the_closed_forms_and_grows_with_the_muscle(size, conductance):
    simulator = started(5e5, f"valves={{supply: 4.9 bar, fill_lag: 1 ms, {size}}}", NO_HOSE, start=0.0)
    full = np.zeros(8)
    while not full.all():
        simulator.step()
        full[(full == 0) & (simulator.truth.pressures > 4.9e5 - 1)] = simulator.time - 0.01
    expected = VOLUMES / (conductance * NORMAL) * (0.3 - NORMAL / (4.9e5 + NORMAL) + 0.7 * math.pi / 2)
    assert full == pytest.approx(expected, rel=0.01)


def test_the_rates_of_format_1_fill_steadily_and_vent_exponentially_whatever_the_size():
    valves = "valves={supply: 30 bar, fill_rate: 1 bar/s, vent_rate: 6.2 bar/s}"
    assert respond(5e5, 1, valves).muscle_pressures == pytest.approx(4e5, rel=1e-3)
    absolute = 401_325 * math.exp(-6.2e5 / 3_101_325 * 0.5)
    assert respond(0.0, 0.5, valves).muscle_pressures == pytest.approx(absolute - NORMAL, rel=2e-3)


def test_a_long_hose_delays_the_air_and_its_friction_limits_the_flow():
    hose = "valves={hose: {length: 20 m, bore: 2 mm}, fill_lag: 1 ms, supply: 20 bar}"
    delay, area = 20 / 343, math.pi / 4 * 0.002**2
    assert respond(5e5, delay - 0.004, hose).muscle_pressures == pytest.approx(3e5)

    def filling(_, pressure):
        """With Blasius's friction, between a regulator at its command and the muscle."""
        squares, mass_flow = 601_325**2 - pressure[0] ** 2, 1e-4
        for _ in range(30):
            friction = 0.316 * (mass_flow * 0.002 / area / 1.81e-5) ** -0.25
            mass_flow = area * math.sqrt(squares / (friction * 20 / 0.002 * 287 * 293))
        return mass_flow * 287 * 293 / (VOLUMES[-1] + 20 * area)

    expected = solve_ivp(filling, (delay, 0.5), [3e5 + NORMAL], rtol=1e-6).y[0, -1] - NORMAL
    assert respond(5e5, 0.5, hose).muscle_pressures[-1] - 3e5 == pytest.approx(expected - 3e5, rel=0.1)


def test_a_shut_muscle_that_is_stretched_follows_boyles_law():
    simulator = started(3e5, "valves.deadband=20 bar", NO_HOSE)
    simulator.advance(Commands())
    rest, cosine = (
        LENGTHS[-2:],
        math.cos(next(iter(simulator.robot.settings.muscle_types.values())).braid_angle),
    )
    simulator.scene.drives["target"] = 0.05
    for _ in range(5):
        simulator.advance(Commands())
    stretch = simulator.truth.muscle_lengths[-2:] / rest
    volumes = stretch * (1 - (cosine * stretch) ** 2) / (1 - cosine**2)
    assert np.abs(volumes - 1).min() > 0.1
    assert (simulator.truth.pressures[-2:] + NORMAL) * volumes == pytest.approx(3e5 + NORMAL, rel=1e-3)


def test_a_hole_passes_the_flow_of_a_choked_nozzle():
    hole = "sim.faults=[{kind: leak, channel: tri_left, diameter: 0.3 mm}]"
    simulator = started(3e5, hole, "chain.joint_damping=100", rigid=False)
    for _ in range(200):
        simulator.advance(Commands())
    mass_flow = 0.8 * math.pi / 4 * 0.0003**2 * (3e5 + NORMAL) * 0.685 / math.sqrt(287 * 293)
    assert simulator.sense().air == pytest.approx(2 * 1e3 * mass_flow / 1.204, rel=0.05)


def test_depth_takes_its_pressure_off_the_supply():
    deep = "water.depth=30", "valves.supply=7 bar"
    assert respond(5e5, 2, *deep).muscle_pressures == pytest.approx(7e5 - 1025 * 9.81 * 30, rel=1e-3)


def test_air_is_what_boyles_law_puts_in_muscles_and_hoses_and_venting_gives_none_back():
    litres = 1e3 * (VOLUMES.sum() + 8 * 0.5 * math.pi / 4 * 0.004**2)
    assert respond(5e5, 1).air == pytest.approx(litres * 2e5 / NORMAL, rel=1e-3)
    assert respond(1e5, 1).air == pytest.approx(0, abs=1e-9)


def test_a_compressor_gives_no_more_than_its_flow_once_its_receiver_is_spent():
    simulator = started(5e5, "valves={supply: 6 bar, supply_flow: 3 L/min, receiver: 0.1 L}", start=0.0)
    simulator.step(round(2 / simulator.dt))
    before = simulator.sense()
    simulator.step(round(2 / simulator.dt))
    gained = simulator.sense().muscle_pressures - before.muscle_pressures
    in_receiver = 0.1 * gained.max() / NORMAL
    assert simulator.sense().air - before.air + in_receiver == pytest.approx(2 * 3 / 60, rel=0.05)


@pytest.mark.parametrize(
    ("bar", "density"), [(10, 13.137), (100, 121.47), (200, 232.68), (300, 323.66), (700, 535.08)]
)
def test_a_tank_holds_what_coolprop_gives_and_reads_its_pressure(bar, density):
    simulator = Simulator(
        load_robot("chain", [f"valves.tank={{volume: 10 L, pressure: {bar} bar}}"]), rigid=True
    )
    assert 1.2046 * simulator.scene.muscles.air.supply["content"] == pytest.approx(0.01 * density, rel=1e-3)
    assert simulator.sense().tank_pressure == pytest.approx(1e5 * bar)


@pytest.mark.parametrize("volume", ["19 ft3", "80 cu ft", "1.7 cf", "13 ft^3", "6 cubic feet", "2400 Nl"])
def test_a_cylinder_that_is_given_by_its_free_air_is_refused(volume):
    with pytest.raises(InputError, match="free air"):
        load_robot("chain", [f"valves.tank={{volume: {volume}, pressure: 3000 psi}}"])


TANK = "valves.tank={volume: 2 L, pressure: 50 bar}"


@pytest.fixture(scope="module")
def emptied():
    robot = load_robot("muscle", [TANK, "sim.faults=[{kind: leak, channel: neck1_left, diameter: 0.1 mm}]"])
    return robot, walk(robot, duration=40, series=True)


def test_the_air_that_leaves_the_tank_is_in_the_channels_or_has_been_released(emptied):
    robot, series = emptied[0], emptied[1].series.at([0, 1000])
    muscles, inside = robot.muscles.records, series.group("pressure") + series["ambient_pressure"][:, None]
    volumes = np.full(inside.shape, 0.5 * math.pi / 4 * 0.004**2)
    volumes[:, -3:] += 32.2e-6 * 0.1
    for index, muscle in enumerate(muscles):
        for tick, length in enumerate(series.group("muscle_length")[:, index]):
            volumes[tick, index] += enclosed_volume(muscle, length, series.group("pressure")[tick, index])
    held, left_tank = (
        1e3 * (inside * volumes).sum(axis=1) / NORMAL,
        -np.diff([stored_air(each + NORMAL, 2.0) for each in series["supply_pressure"]])[0],
    )
    assert left_tank > 20
    assert held[1] - held[0] + series["air_released"][1] == pytest.approx(left_tank, rel=1e-3)


def test_the_gate_lies_it_down_while_there_is_air_and_when_the_endurance_said(emptied):
    robot, result = emptied
    assert "reserve" in result.fault
    assert not result.fell
    assert result.series.group("angle")[-1] == pytest.approx(robot.lie, abs=0.2)
    assert result.series["supply_pressure"][-1] > 7e5
    assert walk(robot, duration=0.85 * result.stopped_at).endurance == pytest.approx(
        result.stopped_at, rel=0.1
    )


def test_a_robot_grows_lighter_by_the_air_that_it_has_released():
    def load(*tank):
        series = walk(load_robot("muscle", tank), duration=40, series=True).series.at(slice(-1600, None))
        return np.average(series.group("foot_force").sum(axis=1), weights=np.hanning(1600)), series[
            "air_released"
        ].mean()

    (before, _), (after, litres) = load(), load("valves.tank={volume: 12 L, pressure: 200 bar}")
    assert before - after == pytest.approx(9.81 * 1.204e-3 * litres, rel=0.2)


def test_muscles_weigh_and_drag_and_float_by_their_volume():
    robot, light = load_robot("muscle"), load_robot("muscle", ["muscle_types.leg.mass_per_length=0"])
    assert robot.mass - light.mass == pytest.approx(0.178 * 8 * (0.281 + 0.26 + 0.298), rel=0.02)
    assert robot.hulls["drag"][robot.hulls["soft"], 1].sum() > 1025 / 2 * 0.02 * 24 * 0.25

    def sinking(pressure):
        simulator = Simulator(robot, rigid=True)
        simulator.place(height=5)
        simulator.set_pressures(pressure)
        simulator.step()
        return simulator.truth.body["acceleration"][0, 2]

    at_rest = math.pi / 4 * (0.02**2 * 8 * (0.281 + 0.26 + 0.298))
    swollen = robot.muscles.volumes[:24].sum() - at_rest
    assert 1 - sinking(6e5) / sinking(0.0) == pytest.approx(
        1 - robot.wet_weight / (robot.wet_weight + 10055 * swollen), rel=0.1
    )


@pytest.mark.parametrize(
    "valves",
    [
        "{nominal_flow: 350}",
        "{nominal_flow: 1 L/s, fill_rate: 1 bar/s}",
        "{supply_flow: 1 L/s, tank: {volume: 1 L, pressure: 9 bar}}",
    ],
)
def test_a_flow_that_lost_its_unit_or_is_given_twice_is_refused(valves):
    with pytest.raises(InputError, match="valves"):
        load_robot("chain", [f"valves={valves}"])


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
