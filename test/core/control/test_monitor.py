import math

import numpy as np
import pytest

from bathypod.base.errors import InputError
from bathypod.control.monitor import Level, StabilityMonitor
from bathypod.robot.description import load_robot

JOINTS = ["joint1", "joint2", "joint3"]
BENT, BENT_MARGIN, STRAIGHT_MARGIN = [0.1, -0.05, 0.15], 0.16533636, 0.11878438  # From the reference.


def monitor_of(*overrides):
    return StabilityMonitor(load_robot("chain", overrides))


def pressurise(monitor, stamp, mono=3e5, tri=3e5):
    names = monitor.robot.muscles.names[::-1]
    monitor.pressures.take(stamp, names, [tri if "tri" in name else mono for name in names], stamp)


def test_angles_and_pressures_are_paired_by_stamp_and_by_name():
    monitor = monitor_of()
    monitor.angles.take(1.0, ["joint3", "wheel", "joint1"], [0.15, 9.0, 0.1], 1.0)
    monitor.angles.take(1.0, ["joint2"], [-0.05], 1.0)
    monitor.angles.take(1.01, JOINTS, [0, 0, 0], 1.01)
    pressurise(monitor, 1.0, mono=4e5)
    (status,) = monitor.report(1.02)
    assert (status.stamp, status.measured) == (1.0, True)
    assert status.assessment.margin == pytest.approx(BENT_MARGIN)


@pytest.mark.parametrize(
    ("mono", "tri", "verdict", "level"),
    [
        (3e5, 3e5, "stable", Level.OK),
        (3e5, 3.25e5, "stable", Level.WARN),
        (3e5, 4e5, "buckles", Level.ERROR),
        (0, 0, "slack", Level.WARN),
        (900, -500, "slack", Level.WARN),
        (math.nan, 3e5, "stale", Level.STALE),
        (1e300, 3e5, "stale", Level.STALE),
    ],
)
def test_verdicts_and_levels(mono, tri, verdict, level):
    monitor = monitor_of()
    pressurise(monitor, 0.0, mono, tri)
    (status,) = monitor.report(0.0)
    assert (status.verdict, status.level) == (verdict, level)


def test_with_no_angle_sensors_it_judges_the_commanded_posture_and_says_so():
    monitor = monitor_of()
    monitor.take_targets(JOINTS, BENT)
    pressurise(monitor, 0.0, mono=4e5)
    (status,) = monitor.report(0.0)
    assert not status.measured
    assert "commanded" in status.message
    assert status.assessment.margin == pytest.approx(BENT_MARGIN)


@pytest.mark.parametrize("later", [None, (0.0, [0, 0, 0]), (0.9, [0, math.nan, 0])])
def test_an_angle_sensor_that_falls_silent_or_freezes_is_stale_not_commanded(later):
    monitor = monitor_of()
    monitor.angles.take(0.0, JOINTS, [0, 0, 0], 0.0)
    if later:
        monitor.angles.take(later[0], JOINTS, later[1], 0.9)
    pressurise(monitor, 0.9)
    (status,) = monitor.report(0.9)
    assert (status.verdict, status.assessment) == ("stale", None)
    assert "joint2" in status.message


def test_it_is_stale_without_data_or_with_stamps_from_different_clocks():
    assert monitor_of().report(0.0)[0].verdict == "stale"
    monitor = monitor_of("monitor.angles=measured")
    pressurise(monitor, 0.0)
    assert monitor.report(0.0)[0].verdict == "stale"
    monitor.angles.take(1.7e9, JOINTS, [0, 0, 0], 0.0)
    assert "apart" in monitor.report(0.0)[0].message


def test_a_restarted_clock_starts_afresh():
    monitor = monitor_of()
    pressurise(monitor, 50.0, tri=5e5)
    assert monitor.report(50.0)[0].verdict == "buckles"
    pressurise(monitor, 0.0)
    assert monitor.report(0.0)[0].assessment.margin == pytest.approx(STRAIGHT_MARGIN)


def test_the_imu_says_where_gravity_points():
    monitor = monitor_of("gravity=9.81")
    pressurise(monitor, 0.0)
    monitor.take_orientation(0.0, [0, -np.sin(np.pi / 4), 0, np.cos(np.pi / 4)], 0.0)
    upright = monitor_of("chain.mount=upright", "chain.link_mass=20 g")
    pressurise(upright, 0.0)
    margin = monitor.report(0.0)[0].assessment.margin
    assert margin == pytest.approx(upright.report(0.0)[0].assessment.margin)
    assert margin < STRAIGHT_MARGIN - 0.01


def test_a_message_with_too_few_values_is_refused():
    with pytest.raises(InputError, match="fewer values than names"):
        monitor_of().angles.take(0.0, JOINTS, [0.1], 0.0)
