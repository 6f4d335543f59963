import numpy as np
import pytest

from bathypod.devices.signals import Commands
from bathypod.experiments.bench import bench
from bathypod.experiments.walk import walk
from bathypod.robot.description import load_robot

NOISE = [
    f"sensors.{each}" for each in ("angle_noise=0.003", "pressure_noise=2 kPa", "orientation_noise=0.005")
]
SITE = ["seabed.slope=2deg", "water.current=[-0.1, 0.05, 0]"]
HIDDEN = {
    "sim.muscle_strength": 0.88,
    "seabed.k_pz": 2000,
    "water.drag_scale": 1.6,
    "valves.fill_lag": 0.05,
    "sensors.delay": 0.02,
}


def record(folder, robot, duration):
    folder.mkdir()
    walk(robot, 0.2, duration=duration, out=folder, plot_format=None)
    return folder


def test_five_hidden_changes_are_found_on_a_slope_in_a_current_and_predict_another_walk(bathypod, tmp_path):
    changes = [f"{key}={value}" for key, value in HIDDEN.items()]
    bag, out = (
        record(tmp_path / "bag", load_robot("muscle", NOISE + SITE + changes), 16),
        tmp_path / "fitted.yaml",
    )
    answer = bathypod("identify", "muscle", "--walk", bag, "-o", out, "-j", 1, "--json").json
    assert answer["problems"] == []
    assert {key: answer["estimates"][key]["value"] for key in HIDDEN} == pytest.approx(HIDDEN, rel=0.1)
    site = [answer["estimates"][f"{key} in {bag}"]["value"] for key in ("slope.x", "current.x", "current.y")]
    assert site == pytest.approx([np.radians(2), -0.1, 0.05], rel=0.2)

    robots = load_robot("muscle", changes), load_robot(out), load_robot("muscle")
    assert (robots[1].settings.sim.muscle_strength, robots[1].settings.has_sea) == (1, False)
    assert robots[1].muscles.records["strength"] == pytest.approx(0.88, rel=0.02)
    types = [f"muscle_types.{name}.strength=0.88" for name in robots[0].settings.muscle_types]
    robots = load_robot("muscle", [*changes[1:], *types]), *robots[1:]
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


class Swinging:
    def reset(self):
        self.time = 0.0

    def update(self, sensors, command):
        self.time += 0.01
        return Commands(positions=0.08 * np.sign(np.sin(np.array([2.1, 2.9, 1.3]) * self.time)))


@pytest.mark.parametrize("swings", [True, False])
def test_a_rig_gives_its_valves_only_if_it_swings(bathypod, tmp_path, swings):
    hidden = {"sim.muscle_strength": 0.9, "valves.fill_lag": 0.06, "valves.vent_lag": 0.07}
    robot = load_robot("chain", ["sensors.angle_noise=0.001", *(f"{k}={v}" for k, v in hidden.items())])
    (bag := tmp_path / "bag").mkdir()
    order = {"controller": Swinging()} if swings else {"posture": [0.1, 0, -0.1]}
    bench(robot, out=bag, plot_format=None, **order)
    answer = bathypod("identify", "chain", "--bench", bag, "-o", tmp_path / "a.yaml", "-j", 1, "--json").json
    if swings:
        assert {key: answer["estimates"][key]["value"] for key in hidden} == pytest.approx(hidden, rel=0.15)
    else:
        assert {"valves.fill_lag", "valves.vent_lag", "sensors.delay"} <= set(answer["undetermined"])
    assert ["hardly move" in problem for problem in answer["problems"]] == [True] * (not swings)
