import numpy as np
import pytest

from bathypod.loop.walk import walk
from bathypod.recording.walk_bag import walk_bag
from bathypod.robot.description import load_robot
from bathypod.signals import Velocity

NOISE = [
    f"sensors.{each}" for each in ("angle_noise=0.003", "pressure_noise=2 kPa", "orientation_noise=0.005")
]
HIDDEN = {
    "sim.muscle_strength": 0.88,
    "seabed.k_pz": 2000,
    "water.drag_scale": 1.6,
    "valves.fill_lag": 0.05,
    "sensors.delay": 0.02,
}


def record(folder, robot, duration):
    folder.mkdir()
    with walk_bag(robot, Velocity(0.2), folder) as observer:
        walk(robot, 0.2, duration=duration, observers=[observer])
    return folder


def test_five_hidden_changes_are_found_and_predict_a_walk_at_another_speed(bathypod, tmp_path):
    changes = [f"{key}={value}" for key, value in HIDDEN.items()]
    bag, out = record(tmp_path / "bag", load_robot("muscle", NOISE + changes), 16), tmp_path / "fitted.yaml"
    answer = bathypod("identify", "muscle", "--walk", bag, "-o", out, "-j", 1, "--json").json
    assert answer["problems"] == []
    assert {key: answer["estimates"][key]["value"] for key in HIDDEN} == pytest.approx(HIDDEN, rel=0.1)

    robots = load_robot("muscle", changes), load_robot(out), load_robot("muscle")
    truth, fitted, given = (walk(robot, 0.3, duration=12, series=True).series for robot in robots)
    for group in ("angle", "pressure"):
        after, before = (np.std(each.group(group) - truth.group(group)) for each in (fitted, given))
        assert after / before < 1 / 3


def test_a_short_bag_or_another_robots_is_refused(bathypod, tmp_path):
    bag = record(tmp_path / "bag", load_robot("motor"), 3)
    for robot, words in (("motor", "need about 15 s"), ("muscle", "it lacks")):
        outcome = bathypod("identify", robot, "--walk", bag, "-o", tmp_path / "a.yaml")
        assert (outcome.code, words in outcome.err) == (2, True)


def test_a_comparison_gives_residuals_and_stride_averages_that_a_shift_does_not_spoil(bathypod, tmp_path):
    robot = load_robot("motor")
    bag = record(tmp_path / "bag", robot, 14)
    page = tmp_path / "page.html"
    answer = bathypod("report", bag, "--compare", bag, "--shift", 0.2, "-o", page, "--json").json["compared"]
    angles = walk(robot, 0.2, duration=14, series=True).series.group("angle")[:, 0]
    name = f"position {robot.joint_names[0]}"
    assert answer["residuals"][name] == pytest.approx(
        np.sqrt(np.mean((angles[20:] - angles[:-20]) ** 2)), rel=0.01
    )
    assert answer["stride_residuals"][name] < 0.01 * answer["residuals"][name]
    assert "Stride averages" in page.read_text()
