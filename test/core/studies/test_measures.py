import pickle
from dataclasses import replace

import numpy as np
import pytest

from bathypod.devices.signals import Velocity
from bathypod.robot.description import load_robot
from bathypod.settings.bundled import find_file
from bathypod.studies.experiment import STEADY, Experiment, irregularity, settle
from bathypod.trials.runner import pack


def test_an_overdamped_robot_sinks_by_its_weight_and_settles_in_four_time_constants():
    result = settle(load_robot("motor", {"seabed.k_pz": 4000, "seabed.k_dz": 8000}), 30).measures
    assert result["sinkage"] == pytest.approx(328 / (4 * 4000), rel=1e-3)
    assert result["settling_time"] == pytest.approx(-np.log(0.02) * 8000 / 4000, rel=0.01)
    assert result["overshoot"] < 1e-6


def test_an_underdamped_robot_overshoots_as_a_mass_on_a_spring_does():
    robot = load_robot("motor", {"seabed.k_pz": 20000, "seabed.k_dz": 500, "water.added_mass_scale": 0})
    ratio = 4 * 500 / (2 * np.sqrt(4 * 20000 * robot.mass))
    expected = np.exp(-np.pi * ratio / np.sqrt(1 - ratio**2))
    assert settle(robot, 3).measures["overshoot"] == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"seabed.k_dz": 50000}, "still moving"), ({"water.density": 2000}, "does not sink")],
)
def test_a_robot_that_does_not_come_to_rest_has_no_sinkage(changes, cause):
    outcome = Experiment(load_robot("motor", changes), 2, name="settle")()
    assert (outcome.status, outcome.measures) == ("failed", {})
    assert cause in outcome.error


def test_surging_and_turning_are_regular_but_strides_of_two_lengths_are_not():
    phase = np.arange(1500) / 117.3
    along = phase + 0.1 * np.sin(2 * np.pi * phase)
    circle = 8 * np.c_[np.cos(along / 8), np.sin(along / 8)]
    assert irregularity(circle, 125, 0.01) < 1e-3
    limping = np.c_[phase + 0.05 * np.sin(np.pi * phase) + 0.1 * np.sin(2 * np.pi * phase), 0 * phase]
    assert irregularity(limping, 125, 0.01) == pytest.approx(0.1 / np.sqrt(2), rel=0.1)
    assert irregularity(circle[:300], 125, 0.01) is None


def test_strides_over_bumps_are_irregular_and_weak_motors_are_at_their_limit():
    def measures(robot):
        return Experiment(robot, 24, Velocity(1.0))().measures

    robot = load_robot("motor", {"gait.drive": 1})
    usual = measures(robot)
    assert (
        usual["irregularity"]
        < STEADY
        < measures(load_robot("motor", {"gait.drive": 1, "seabed.roughness": 0.03}))["irregularity"]
    )
    joints = robot.skeleton.joints.copy()
    joints["effort"] *= 0.9 * usual["torque_use"]
    joints.flags.writeable = False
    assert measures(replace(robot, skeleton=replace(robot.skeleton, joints=joints)))["torque_use"] == 1


def test_a_packed_run_needs_no_file_and_keeps_its_arrays_read_only(tmp_path):
    urdf = tmp_path / "ball.urdf"
    urdf.write_bytes(find_file("sphere").read_bytes())
    run = Experiment(load_robot(urdf), 10, name="settle")
    packed = pack(run)
    urdf.unlink()
    unpacked = pickle.loads(packed)
    assert not unpacked.robot.hulls.flags.writeable
    assert unpacked().measures["sinkage"] == pytest.approx(run.robot.wet_weight / 4000, rel=1e-3)
