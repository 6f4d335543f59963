import csv
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bathypod.base.errors import ComputationError, InputError
from bathypod.design import designer
from bathypod.design.designer import design_muscles
from bathypod.design.margins import Margin
from bathypod.design.mission import amount
from bathypod.design.review import review_joints
from bathypod.design.search import Design
from bathypod.design.tuning import topples
from bathypod.experiments.walk import walk
from bathypod.importing.limbs import find_legs
from bathypod.muscle.laws import tension
from bathypod.robot.description import load_robot
from bathypod.robot.kinematics import body_frames
from bathypod.robot.routing import muscle_length, path_points
from bathypod.settings.bundled import find_file
from bathypod.water.shapes import BOX, CYLINDER

EXAMPLE = Path(__file__).parents[3] / "examples" / "urdf_to_plot.py"


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def is_inside(robot, frames, points):
    for hull in robot.hulls[~robot.hulls["soft"]]:
        frame = frames[hull["body"]]
        local = (
            ((points - frame["position"]) @ frame["rotation"] - hull["position"])
            @ hull["rotation"]
            / hull["half"]
        )
        sizes = {
            BOX: np.abs(local).max(axis=1),
            CYLINDER: np.maximum(np.hypot(*local.T[:2]), np.abs(local[:, 2])),
        }
        if (sizes.get(hull["kind"], np.linalg.norm(local, axis=1)) < 1).any():
            return True
    return False


def test_the_example_gives_a_urdf_muscles_that_can_be_built_and_that_walk(tmp_path, monkeypatch, capsys):
    """One search serves all these checks, since it is the slowest thing in the tests."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.setattr("sys.argv", [EXAMPLE.name])
    found, search = [], designer.find_design
    monkeypatch.setattr(designer, "find_design", lambda *given: found.append(search(*given)) or found[0])
    monkeypatch.setattr(  # The margins take a hundred walks, and have tests of their own.
        "bathypod.design.margins.find_margin",
        lambda _, mission, key, *__: Margin(*[amount(mission, key)] * 2),
    )
    example = runpy.run_path(str(EXAMPLE))
    assert len(capsys.readouterr().out.splitlines()) == 3  # The functions print nothing.

    imported, robot = example["imported"], load_robot("muscles.yaml")
    assert (imported.mass, imported.ballast, robot.settings.water.density) == (pytest.approx(2), None, 1000)
    assert imported.wet_weight == pytest.approx(2, abs=0.03)
    assert walk("motors.yaml", 0.15, duration=15).speed == pytest.approx(0.15, rel=0.1)
    assert (robot.settings.gait.trot.lift, robot.settings.gait.righting) == (0.13, 0.5)
    assert min(example["design"].reserves.values()) > 1.5
    assert_can_be_built(robot, Path("parts"))
    assert_does_its_mission(robot, example["design"])
    speeds, air = example["swept"]["speed"], example["air"]
    assert speeds[:, 1] == pytest.approx([0.06, 0.09, 0.12], rel=0.15)
    assert (air[:, 0] > air[:, 2]).all()  # It takes more air against a current than with one.
    assert (len(table(Path("air.csv"))), Path("air.png").exists()) == (9, True)

    monkeypatch.setattr(designer, "find_design", lambda *_: found[0])
    design_muscles("servo", {"water.density": 1000}).save("from/urdf.yaml")
    assert load_robot("from/urdf.yaml").settings.muscles == robot.settings.muscles
    assert "# The standing pose" in Path("from/urdf.yaml").read_text()


def assert_does_its_mission(robot, design):
    """It is tried here as a user would try it, and not by the design's own trials."""
    mission = robot.settings.design.mission
    assert (mission.step, mission.payload) == pytest.approx((0.05 * 0.131, 0.05 * 2), rel=0.02)
    assert [trial.problems for trial in design.mission.trials] == [[]] * 12
    world = {
        "seabed.step": {"height": mission.step, "distance": 2},
        "parts.camera": {"link": "base_link", "mass": mission.payload},
        "water.current": [-mission.current, 0, 0],
    }
    result = walk(robot, 0.12, overrides=world)
    assert (result.problems, result.speed) == ([], pytest.approx(0.12, rel=0.15))
    assert result.endurance > mission.endurance


def assert_can_be_built(robot, parts):
    result = walk(robot, 0.12, series=True)
    assert (result.problems, result.speed) == ([], pytest.approx(0.12, rel=0.15))
    longest = 0.2 * 1e3 * find_legs(robot)[0].length
    assert max(float(row["bracket (mm)"]) for row in table(parts / "anchors.csv")) <= longest
    cut = sorted(float(row["cut length (mm)"]) for row in table(parts / "muscles.csv"))
    assert cut == pytest.approx(np.sort(1e3 * robot.muscles.records["rest_length"]), abs=0.06)
    assert cut[::2] == pytest.approx(cut[1::2], abs=0.2)  # Left and right are alike.
    assert {"holes.pdf", "joints-1.png", "valves.csv"} <= {path.name for path in parts.iterdir()}

    joints, muscles = robot.skeleton.joints, robot.muscles
    anywhere = np.random.default_rng(0).uniform(joints["lower"], joints["upper"], (100, len(joints)))
    for angles in (*anywhere, joints["lower"], joints["upper"]):
        frames = body_frames(robot.skeleton.bodies, np.array(angles))
        for muscle in muscles.records:
            assert muscle_length(muscle, muscles.routes, frames) <= muscle["rest_length"] * (
                1 + muscle["max_stretch"]
            )
    for angles in result.series.group("angle")[::37]:
        frames = body_frames(robot.skeleton.bodies, angles.copy())
        paths = [path_points(muscle, muscles.routes, frames) for muscle in muscles.records]
        lines = [np.linspace(path[:-1], path[1:], 30).reshape(-1, 3) for path in paths]
        assert not is_inside(robot, frames, np.concatenate(lines))


def test_if_nothing_fits_it_names_the_joint_and_what_is_short(bathypod, tmp_path, monkeypatch):
    """Each remedy takes a whole search, and they have tests of their own."""
    monkeypatch.setattr("bathypod.design.remedies._remedies", lambda *_: ())
    monkeypatch.setattr("bathypod.design.search._LIGHTNESS", [1.0])
    narrowed = "--set=lie={}", "--set=design.two_joints=false", "--set=sim.dt=5ms"
    outcome = bathypod("design", "motor", "--muscle", "d3", *narrowed, "-o", tmp_path / "a.yaml", "-j", 1)
    assert outcome.code == 1
    assert "of d3, is short of" in outcome.err
    assert "N m of torque" in outcome.err
    assert any(f"'{joint}'" in outcome.err for joint in load_robot("motor").joint_names)
    assert not (tmp_path / "a.yaml").exists()


def test_a_robot_that_topples_as_it_rises_is_not_blamed_on_its_gait():
    nose_heavy = load_robot("muscle", {"links.base_link.ballast": {"mass": 15, "at": [0.4, 0, 0]}})
    assert "as it rises" in (sentence := topples(nose_heavy))
    assert "54 cm apart fore and aft" in sentence


def test_a_layout_that_was_made_by_hand_gets_the_same_list_and_plots(bathypod, tmp_path):
    answer = bathypod("design", "leg", "--out", tmp_path, "--json").json
    assert [muscle["name"] for muscle in answer["muscles"]] == list(load_robot("leg").muscles.names)
    assert (tmp_path / "joints-1.png").exists()
    assert bathypod("design", "muscle", "-o", tmp_path / "a.yaml").code == 2


def test_the_available_torque_is_alike_each_way_and_no_more_than_the_muscles_give_alone():
    robot = load_robot("neck")
    review = review_joints(robot, None)[0]
    at = len(review.angles) // 2
    arms = {name: each[at] for name, each in review.moment_arms.items()}
    frames, most = body_frames(robot.skeleton.bodies, robot.stand.copy()), 0.0
    for name, arm in arms.items():
        muscle = robot.muscles.records[robot.muscles.names.index(name)]
        length = muscle_length(muscle, robot.muscles.routes, frames)
        most += arm * tension(muscle, length, muscle["max_pressure"] * (arm > 0))[0]
    assert 0 < review.available[at, 1] <= most * (1 + 1e-9)
    assert review.available[at, 0] == pytest.approx(-review.available[at, 1], rel=1e-6)


def test_a_value_of_the_file_that_a_design_changes_is_named(bathypod, tmp_path, monkeypatch):
    """The search is replaced by its result, since it takes a minute."""
    file = tmp_path / "leg.yaml"
    file.write_text(find_file("leg").read_text() + "gait: {trot: {lift: 0.3, tempo: 1}}\n")
    changes = {"gait.trot.lift": 0.1, "gait.trot.tempo": 1.0, "gait.righting": 0.4}
    monkeypatch.setattr(
        "bathypod.design.designer.find_design", lambda _, speed, *__: Design(changes, speed, [])
    )
    answer = bathypod("design", file, "-o", tmp_path / "a.yaml", "-j", 1, "--json").json
    assert answer["notes"][:-1] == ["It changed gait.trot.lift from 0.3 to 0.1."]
    assert (
        "too much load for a stud" in answer["notes"][-1]
    )  # The leg is a sketch, with anchors far off its links.


@pytest.mark.parametrize(
    "valves", ["{fluid: water, battery: {energy: 20 Wh}}", "{tank: {volume: 1 L, pressure: 200 bar}}"]
)
def test_a_robot_on_motors_may_have_the_battery_or_the_tank_of_its_design(valves, monkeypatch):
    """The search is replaced by its first step, which is a walk on motors."""

    def first_step(robot, *_):
        raise ComputationError(f"its problems are {walk(robot, 0.2, duration=12).problems}")

    monkeypatch.setattr(designer, "find_design", first_step)
    with pytest.raises(ComputationError, match=r"are \[\]"):
        design_muscles("motor", [f"valves={valves}"], jobs=1)
    with pytest.raises(InputError, match="no muscles or bellows for it to feed"):
        walk("motor", overrides=[f"valves={valves}"])


def test_the_summary_gives_the_range_and_does_not_round_a_small_valve_to_nothing():
    valves = "valves={kind: solenoid, nominal_flow: 0.4 L/min}"
    facts = dict(replace(design_muscles("chain", [valves], jobs=1), range=36.0, endurance=300.0).facts())
    assert facts["valves"].startswith("8 of 0.4 L/min")
    assert facts["the tank lasts"] == "5.0 min, or 36 m"
