"""The controller against ideal valves, with every margin recomputed by the stability analysis."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from bathypod.base.errors import InputError
from bathypod.control.muscles.controller import MuscleController
from bathypod.control.muscles.path_guard import box_margin
from bathypod.devices.bus import build_bus
from bathypod.devices.signals import Sensors
from bathypod.robot.description import load_robot
from bathypod.stability.model import (
    UP,
    chain_model,
    measure,
)
from bathypod.stability.statics import Statics

QUICK = "controller.ramp_time=0.05"
SHARED = [f"pairs.mono{joint}.channel=short" for joint in (1, 2, 3)]
LAYOUTS = {
    "spring law": ("chain", []),
    "one valve for all short pairs": ("chain", SHARED),
    "under gravity": ("neck", ["pairs.0.e0=8 mm", "pairs.1.e0=8 mm", "pairs.2.e0=8 mm"]),
    "a high floor": ("chain", ["controller.chains.chain.floor=0.7"]),
    "quadruped": ("muscle", ["controller.chains.lf_leg.floor=18", "controller.chains.neck.floor=5"]),
}


def settle(controller, posture, pressures, ticks=25, start=0, angles=None):
    """Every tick's allocation, with joints and valves that obey at once."""
    history, angles = [], posture if angles is None else angles
    for tick in range(start, start + ticks):
        pressures = controller.update(Sensors(tick * 0.01, angles, muscle_pressures=pressures), posture)
        angles = controller.allocation.targets
        history.append(
            SimpleNamespace(pressures=pressures, targets=angles, chains=controller.allocation.chains)
        )
    return history


def best_on_a_grid(statics):
    """Three levels for each of up to eight channels: none, half and full."""
    ratings, channels = statics.robot.muscles.max_pressures, statics.chain.channels
    pressures, best = np.zeros(len(ratings)), -np.inf
    for levels in itertools.product((0, 0.5, 1), repeat=len(channels)):
        pressures[channels] = ratings[channels] * levels
        best = max(best, statics.at(pressures).margin)
    return best


@pytest.mark.parametrize("layout", LAYOUTS)
def test_for_any_posture_and_request_the_margin_is_over_the_floor_if_a_grid_search_can_put_it_there(layout):
    name, overrides = LAYOUTS[layout]
    robot, random = load_robot(name, [QUICK, *overrides]), np.random.default_rng(0)
    controller, muscles, limits = MuscleController(robot), robot.muscles, robot.skeleton.joints
    pressures, guarded = np.zeros(len(muscles.channel_names)), 0
    angles = robot.stand.copy()
    for case in range(12):
        posture = np.clip(
            robot.stand + random.uniform(-0.25, 0.25, len(robot.stand)), limits["lower"], limits["upper"]
        )
        asked = zip(muscles.channel_names, random.random(len(pressures)) * muscles.max_pressures, strict=True)
        controller.set_manual([each for each in asked if random.random() < case % 3 / 2])
        controller.set_stiffness(random.choice([0.0, 0.5, 1.0, 5.0]))
        history = settle(controller, posture, pressures, 100, 100 * case, angles)
        pressures, angles = history[-1].pressures, history[-1].targets
        assert all(
            ((each.pressures >= 0) & (each.pressures <= muscles.max_pressures)).all() for each in history
        )
        for found in history[-1].chains:
            statics = Statics(robot, robot.chains[found.name], angles)
            margin = statics.at(pressures).margin
            guarded += margin < 2 * found.floor
            if margin < found.floor * (
                0.99 if "speed" in found.gave_up else 1
            ):  # Its targets have just moved on.
                assert "margin" in found.gave_up
                assert best_on_a_grid(statics) < found.floor
    assert guarded >= 2, "the requests never tried the guard"


@pytest.mark.parametrize("name", ["chain", "neck", "muscle"])
def test_the_bound_on_a_box_of_pressures_holds_all_over_it_and_is_exact_where_all_is_taut(name):
    robot, random = load_robot(name), np.random.default_rng(1)
    chain = list(robot.chains.values())[-1]
    group, statics = chain_model(robot, chain, play=0.06), Statics(robot, chain, robot.stand)
    measure(group, robot.stand, statics.frames, UP)

    def margin(own):
        pressures = np.zeros(len(robot.muscles.channel_names))
        pressures[group.channels] = own
        return statics.at(pressures).margin

    for _ in range(30):
        low, high = np.sort(random.random((2, len(group.channels))) * group.ratings, axis=0)
        high = low + (high - low) * (random.random(len(low)) < 0.4)
        inside = low + (high - low) * random.uniform(-0.5, 1.5, (30, len(low))).clip(0, 1)
        assert box_margin(group, low, high) <= min(map(margin, inside)) + 1e-9
        taut = (low + group.ratings) / 2
        assert box_margin(group, taut, taut) == pytest.approx(margin(taut))


def test_it_does_not_cut_across_the_unsafe_ground_between_two_safe_requests():
    """(0.3, 0.320) and (0.5, 0.353) MPa each give 0.05 N m/rad, and their midpoint only 0.016."""
    robot, random = (
        load_robot("chain", [QUICK, "controller.chains.chain.floor=0.04"]),
        np.random.default_rng(2),
    )
    controller, statics = MuscleController(robot), Statics(robot, robot.chains["chain"], robot.stand)
    first, second = [("mono", 3e5), ("tri", 3.2e5)], [("mono", 5e5), ("tri", 3.53e5)]
    assert (
        statics.at((robot.muscles.pressures_with(first) + robot.muscles.pressures_with(second)) / 2).margin
        < 0.02
    )
    controller.set_manual(first)
    pressures = settle(controller, np.zeros(3), np.zeros(8), 60)[-1].pressures
    for leg, request in enumerate((second, first), start=1):
        controller.set_manual(request)
        for tick in range(1000 * leg, 1000 * leg + 400):
            command = controller.update(
                Sensors(tick * 0.01, np.zeros(3), muscle_pressures=pressures), np.zeros(3)
            )
            pressures = pressures + random.random(8) ** 2 * (command - pressures)
            assert statics.at(pressures).margin >= 0.04
        assert pressures == pytest.approx(robot.muscles.pressures_with(request), rel=0.01)


def test_a_safe_request_is_met_and_an_unsafe_one_says_what_it_gave_up():
    robot = load_robot("chain", [QUICK])
    controller = MuscleController(robot)
    met = settle(controller, np.zeros(3), np.zeros(8))[-1]
    assert met.pressures == pytest.approx(robot.muscles.pressures, rel=1e-4)
    assert "manual pressure" not in met.chains[0].gave_up

    controller.set_manual([("tri", 5e5)])
    cut = settle(controller, np.zeros(3), met.pressures, 600, start=25)[-1]
    assert cut.pressures[:6] == pytest.approx(5e5, rel=0.02)  # The short pairs do all that they can,
    assert 3.4e5 < cut.pressures[6] < 3.67e5  # and with those full it would buckle at 0.367 MPa.
    assert cut.chains[0].gave_up[0] == "manual pressure"
    assert cut.chains[0].manual_shortfall == pytest.approx(5e5 - cut.pressures[6], rel=0.02)


def test_torque_comes_before_stiffness():
    robot, bent = load_robot("chain", [QUICK, "muscle_types.thin.max_stretch=1"]), np.array([0.15, -0.1, 0.1])
    controller, statics = MuscleController(robot), Statics(robot, robot.chains["chain"], bent)
    controller.set_manual([])
    diagonals, pressures, angles = [], np.zeros(8), np.zeros(3)
    for case, factor in enumerate((1.0, 1.3, 10.0)):
        controller.set_stiffness(factor)
        found = settle(controller, bent, pressures, 300, 300 * case, angles)[-1]
        pressures, angles = found.pressures, found.targets
        assert statics.at(found.pressures).gradient == pytest.approx(0, abs=2e-3)
        assert found.chains[0].gave_up == ([] if factor < 10 else ["stiffness"])
        diagonals.append(np.diag(statics.at(found.pressures).hessian).mean())
    assert diagonals[0] < diagonals[1] < diagonals[2]


def test_with_no_readings_it_vents_as_slowly_as_the_files_valves_call_for():
    robot = load_robot("chain", ["valves.channels.tri.vent_lag=1.5"])
    bus = build_bus(robot)
    controller, statics = MuscleController(robot, bus), Statics(robot, robot.chains["chain"], robot.stand)
    pressures = settle(controller, np.zeros(3), np.zeros(8), 150)[-1].pressures
    lags, margins = np.r_[np.full(6, 0.04), 1.5, 1.5], []
    for tick in range(150, 4000):
        bus.sensors.load(Sensors(tick * 0.01, np.zeros(3)))
        commands = controller.vent(np.zeros(3))
        pressures = commands + (pressures - commands) * np.exp(-0.01 / lags)
        margins += [statics.at(pressures).margin] if tick % 10 == 0 else []
    assert controller.vented
    assert pressures.max() < 5e3
    assert min(margins) > -0.005


def test_muscles_on_one_valve_get_one_pressure():
    robot = load_robot("chain", [QUICK, *SHARED])
    controller = MuscleController(robot)
    controller.set_manual([("mono2_left", 4e5)])
    assert robot.muscles.channel_names == ("short", "tri_left", "tri_right")
    assert settle(controller, np.zeros(3), np.zeros(3))[-1].pressures[0] == pytest.approx(4e5, rel=1e-3)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (
            [f"pairs.{pair}.offset=3 mm" for pair in range(3)],
            "chains.chain: no pressures keep it from buckling",
        ),
        (["controller.chains.chain.floor=2"], r"floor: the best margin is 0\.97"),
        (["controller.chains.chian.floor=0.1"], "did you mean 'chain'"),
        (["chains={a: {joints: [joint1, joint2]}}"], "'joint3' must be in one chain"),
    ],
)
def test_a_layout_that_cannot_be_guarded_is_refused_at_load(overrides, message):
    with pytest.raises(InputError, match=message):
        MuscleController(load_robot("chain", overrides))


@pytest.mark.parametrize("request_", [[("tri", 6e5)], [("tri", -1.0)], [("tri", np.nan)], [("try", 1e5)]])
def test_an_impossible_manual_request_is_refused_and_changes_nothing(request_):
    robot = load_robot("chain", [QUICK])
    controller = MuscleController(robot)
    with pytest.raises(InputError):
        controller.set_manual([("mono", 1e5), *request_])
    assert settle(controller, np.zeros(3), np.zeros(8))[-1].pressures == pytest.approx(3e5, rel=1e-4)
