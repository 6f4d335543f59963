import math

import numpy as np
import pytest
from moorpy.Catenary import catenary
from scipy.optimize import brentq

from bathypod.base.errors import InputError
from bathypod.experiments.drop import drop
from bathypod.experiments.walk import walk
from bathypod.robot.description import load_robot
from bathypod.sim.simulator import Simulator
from bathypod.sim.tether import lay_tether, swing_tether

STEPS = pytest.mark.parametrize("dt", [0.002, 0.001])


@pytest.fixture
def moored(body):
    """A block that is too heavy to be moved, with the tether on a mast of this height."""

    def run(tether, mast, *overrides):
        stiff = "seabed.k_pz=1e7", "seabed.k_px=1e7", f"tether={tether}", f"tether.at=[0, 0, {mast - 0.1}]"
        simulator = Simulator(body('box size="2 2 0.2"', 5000, *stiff, *overrides, moments=[2000] * 3))
        simulator.step(round(5 / simulator.dt))
        return simulator.tether, simulator.truth.tensions[0]

    return run


@STEPS
def test_a_hanging_line_is_a_catenary(moored, dt):
    tether = "{length: 30, diameter: 0.014, wet_weight: 0.2, anchor: [-22, 0, 20]}"
    points, tension = moored(tether, 12, "water.depth=30", f"sim.dt={dt}")
    a = brentq(lambda a: 2 * a * math.sinh(11 / a) - math.sqrt(30**2 - 8**2), 1, 100)
    lowest = -11 + a * math.atanh(8 / 30)
    heights = 12 + a * (np.cosh((points[:, 0] - lowest) / a) - math.cosh(lowest / a))
    assert np.abs(points[:, 2] - heights).max() / np.ptp(heights) < 0.001
    assert abs(tension / (0.2 * a * math.cosh(lowest / a)) - 1) < 0.001


@STEPS
@pytest.mark.parametrize(("span", "mast", "weight"), [(27, 8, 2), (25.5, 8, 0.2), (29.5, 4, 1)])
def test_a_line_that_touches_down_agrees_with_moorpy(moored, span, mast, weight, dt):
    tether = f"{{length: 30, diameter: 0.014, wet_weight: {weight}, anchor: [{-span}, 0, 0], stiffness: 2e4}}"
    points, tension = moored(tether, mast, f"sim.dt={dt}")
    *_, pull, weight_borne, found = catenary(span, mast, 30, 2e4, weight, nNodes=3001, plots=1)
    assert found["LBot"] > 3
    assert abs(tension / math.hypot(pull, weight_borne) - 1) < 0.007
    gaps = np.hypot(points[:, :1] + span - found["X"], points[:, 2:] - found["Z"]).min(axis=1)
    assert gaps.max() / mast < 0.0025


def test_a_neutral_line_across_a_current_has_the_tension_of_a_catenary(moored):
    """With drag only across it, it is a catenary whose parameter is its tension over the drag of a metre."""
    tether = "{length: 30, diameter: 0.014, anchor: [0, -24, 5]}"
    _, tension = moored(tether, 5, "water.current=[0.3, 0, 0]")
    a = brentq(lambda a: a * math.sinh(12 / a) - 15, 1, 100)
    assert abs(tension / (a * 1025 / 2 * 1.2 * 0.014 * 0.3**2) - 1) < 0.001


@pytest.mark.parametrize(
    ("length", "depth", "weight"), [(300, 5, 3), (30, 5, 3), (10_000, 2, 1), (300, 60, 1), (300, 5, -1)]
)
def test_a_slack_line_of_any_length_pulls_with_the_weight_that_hangs(body, length, depth, weight):
    tether = f"tether={{length: {length}, diameter: 0.02, wet_weight: {weight}, anchor: [-10, 0]}}"
    block = body(
        'box size="0.6 0.6 0.02"', 100, tether, f"water.depth={depth}", "seabed.k_pz=1e7", moments=[3, 3, 6]
    )
    assert drop(block, 0.01, duration=2).max_tension == pytest.approx(abs(weight) * depth, rel=0.03)


@pytest.mark.parametrize("length", [30, 300])
def test_slack_costs_only_the_friction_of_what_has_been_drawn_out(length):
    tether = f"tether={{length: {length}, diameter: 0.02, wet_weight: 3, anchor: [-8, 0, 0], friction: 0.7}}"
    simulator = Simulator(robot := load_robot("motor", [tether]))
    lay_tether(simulator.scene.tether, simulator.sea, np.array([0.0, 0.0, 0.01]), robot.settings)
    pulls = [
        -swing_tether(simulator.scene.tether, simulator.sea, (x, 0.0, 0.01), (0.1, 0.0, 0.0), 0.0, 0.002)[0]
        for x in np.arange(0, 6, 0.0002)
    ]
    assert abs(np.mean(pulls) / (0.7 * 3 * 3) - 1) < 0.1


@STEPS
def test_a_weight_that_falls_until_the_line_is_taut_is_caught_by_the_lines_stretch(body, dt):
    """In air, so that energy alone gives the peak."""
    tether = "tether={length: 5, diameter: 0.005, wet_weight: 0.005, anchor: [0.01, 0, 20], stiffness: 5000}"
    ball, weight = body('sphere radius="0.05"', 5, tether, "water.density=0", f"sim.dt={dt}"), 5 * 9.81
    peak = weight + math.sqrt(weight**2 + 2 * weight * 1000 * 1.0)
    assert drop(ball, 16.0, duration=1).max_tension == pytest.approx(peak, rel=0.015)
    # It then bounces on a line that whips, and must gain no energy from that.
    assert drop(ball, 16.0, duration=5, series=True).series["z"].min() > 15 - 1.02 * peak / 1000


@pytest.mark.parametrize("seed", range(6))
def test_a_robot_that_walks_to_the_end_of_any_line_is_stopped_by_it(seed):
    random = np.random.default_rng(seed)
    length, diameter, stiffness = np.exp(random.uniform(np.log([1.5, 0.002, 1e4]), np.log([4, 0.03, 1e7])))
    tether = (
        f"tether={{length: {length}, diameter: {diameter}, stiffness: {stiffness}, anchor: [-1, 0, 0.8]}}"
    )
    robot = load_robot("motor", [tether, f"tether.wet_weight={random.uniform(-0.01, 1)}"])
    result = walk(robot, 0.3, duration=20, series=True)
    reach = np.linalg.norm(result.series.columns("x", "y", "z") - (-1, 0, 0.8), axis=1).max()
    assert length * 0.99 < reach < length * 1.05
    jolt = 0.5 * math.sqrt(stiffness / length * 1.5 * robot.mass)  # Of a mass on a spring, at 0.5 m/s.
    assert 0.1 * robot.wet_weight < result.max_tension < robot.wet_weight + jolt


def test_an_air_line_gives_no_more_than_its_friction_allows():
    """From 9 bar into open valves, by p1^2 - p2^2 = f (L / D) R T (mass flow / area)^2 and Blasius's f."""
    robot = load_robot("muscle", ["tether={length: 60, diameter: 0.014, bore: 0.004}", "valves.supply=9 bar"])
    result = walk(robot, 0.2, duration=40, series=True)
    late = result.series.at(slice(-300, None))
    flow, outlet = 1.204e-3 * np.ptp(late["air"]) / 3, late["supply_pressure"].mean() + 101325
    flux = flow / (math.pi / 4 * 0.004**2)
    assert result.problems
    assert flux < 1.15 * math.sqrt((1001325**2 - outlet**2) / (0.026 * 60 / 0.004 * 287 * 293))
    wide = load_robot("muscle", ["tether={length: 30, diameter: 0.014, bore: 0.008}"])
    assert walk(wide, 0.2, duration=20).problems == []


@pytest.mark.parametrize(
    ("tether", "words"),
    [
        ("{length: 5, diameter: 0.01}", "does not reach"),
        ("{length: 30, diameter: 0.01, anchor: [3, 0, -4]}", "under the seabed"),
        ("{length: 30, diameter: 0.01, wet_weight: -5}", "must weigh more"),
        ("{length: 30, diameter: 0.01, link: base}", "base_link"),
    ],
)
def test_a_tether_that_cannot_be_is_refused(tether, words):
    with pytest.raises(InputError, match=words):
        Simulator(load_robot("motor", [f"tether={tether}"]))
