"""A sensor that is only declared must reach the controllers, the series, the bag, the gate and the odometry."""

from dataclasses import replace

import numpy as np
import pytest

from bathypod import Commands, Odometry, Simulator, load_robot, read_bag, walk

SWITCHES = "sensors.foot_switches=true"
SOFT = "seabed={k_pz: 1500, k_px: 800, k_dz: 400, k_dx: 300}"
NO_FORCES = "sim.faults=[{kind: silent_sensor, sensor: foot_forces}]"
FEET = load_robot("motor").settings.feet


def with_fault(kind):
    return load_robot(
        "motor", [SWITCHES, f"sim.faults=[{{kind: {kind}_sensor, sensor: foot_switches, start: 5}}]"]
    )


@pytest.fixture(scope="module")
def trot(tmp_path_factory):
    """A walk's result, its sensors and true place at each tick, and its bag."""
    robot, ticks = load_robot("motor", [SWITCHES, "sensors.switch_force=20 N"]), []
    observers = [lambda tick, simulator: ticks.append((tick.sensors, simulator.root.position))]
    out = tmp_path_factory.mktemp("switches") / "walk"
    return (
        robot,
        walk(robot, duration=12, series=True, observers=observers, out=out, plot_format=None),
        ticks,
        out,
    )


def test_a_robot_has_none_by_default():
    robot = load_robot("motor")
    assert Simulator(robot).sense().foot_switches is None
    assert walk(robot, duration=0.1, series=True).series.group("foot_switch").shape[1] == 0


def test_a_switch_is_closed_while_its_foot_bears_load_in_the_sensors_the_series_and_the_bag(trot):
    _, result, ticks, out = trot
    closed = result.series.group("foot_force") > 20
    assert closed[400:].mean(axis=0) == pytest.approx(0.6, abs=0.15)  # A trot's duty, on ground that gives.
    assert np.array_equal([sensors.foot_switches for sensors, _ in ticks], closed)
    for series in (result.series, read_bag(out)):
        assert np.array_equal(series.columns(*(f"foot_switch.{foot}" for foot in FEET)), closed)
    assert not result.problems


@pytest.mark.parametrize(("kind", "code"), [("silent", "stale_sensor"), ("reversed", "unsound_sensor")])
def test_the_gate_stops_for_a_reading_that_is_missing_or_neither_on_nor_off(kind, code):
    gates = []
    walk(
        with_fault(kind),
        duration=6,
        observers=[lambda tick, _: gates.append((tick.sensors.time, tick.gate.fault))],
    )
    time, fault = next(each for each in gates if each[1])
    assert (time, fault.code) == (pytest.approx(5, abs=0.015), code)
    assert "feet/switches" in fault


def test_on_soft_ground_they_cut_the_odometrys_error_with_no_foot_forces():
    errors = [
        walk(load_robot("motor", [SOFT, NO_FORCES, *more]), duration=15).odometry_error
        for more in ([], [SWITCHES])
    ]
    assert errors[1] < 0.7 * errors[0]


@pytest.mark.parametrize("kind", ["stuck", "zeroed"])
def test_switches_that_stop_switching_are_named_and_the_legs_take_over(kind):
    result = walk(with_fault(kind), duration=15)
    assert ["feet/switches" in each and "set aside" in each for each in result.problems] == [True]
    assert result.odometry_error < 0.05 * result.distance


@pytest.mark.parametrize(
    "wired", [lambda on: 1 - on, lambda on: on[[1, 0, 2, 3]]], ids=["inverted", "swapped"]
)
def test_switches_that_are_miswired_are_named_and_do_not_mislead_it(trot, wired):
    robot, _, ticks, _ = trot
    odometry = Odometry(robot)
    for sensors, _ in ticks:
        motion = odometry.update(replace(sensors, foot_switches=wired(sensors.foot_switches)))
    assert [each.sensor for each in odometry.set_aside()] == ["a foot's switch"]
    assert motion.position[0] == pytest.approx(ticks[-1][1][0], rel=0.05)


def test_a_robot_that_bobs_on_planted_feet_does_not_blame_its_switches():
    class Bob:
        def reset(self): ...

        def update(self, sensors, command):
            share = 0.2 - 0.2 * np.cos(3 * sensors.time)
            return Commands(positions=robot.stand + share * (robot.lie - robot.stand))

    robot = load_robot("motor", [SWITCHES])
    result = walk(robot, 0.0, duration=12, controller=Bob(), series=True)
    assert np.ptp(result.series["z"][500:]) > 0.05
    assert not [each for each in result.problems if "switch" in each]
