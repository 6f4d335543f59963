import re
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from bathypod import fit_bellows, load_robot, score_bellows
from bathypod.bellows.actuator import Actuator
from bathypod.bellows.solver import solve
from bathypod.settings.bundled import find_file
from bathypod.settings.migration import FORMAT
from bathypod.settings.model import load_settings

HEADER = "Pa (kPa),Pb (kPa),Pc (kPa),x (mm),y (mm),z (mm),Fx (mN),Fy (mN)"
SECTIONS = 10
COARSE = "--set", f"bellows.sections={SECTIONS}"


@pytest.fixture(scope="module")
def truth(actuator):
    return replace(
        actuator,
        sections=SECTIONS,
        axial_stiffness=actuator.axial_stiffness * [1.25, 0.8, 1.05],
        bending_stiffness=actuator.bending_stiffness * [1.5, 1.2, 1.4],
    )


def measure(truth, rows=80, pressure=6e5, force=0.0, shift=0.0):
    """Noisy rows in the header's units."""
    random = np.random.default_rng(7)
    pressures, forces = random.uniform(0, pressure, (rows, 3)), random.normal(0, force, (rows, 3)) * [1, 1, 0]
    positions = (
        np.array([solve(truth, *load).position for load in zip(pressures, forces, strict=True)]) + shift
    )
    noisy = random.normal(pressures, 1e3) / 1e3, random.normal(positions, 5e-5) * 1e3
    return np.hstack([*noisy, forces[:, :2] * 1e3])


@pytest.fixture
def calibrate(bathypod, tmp_path):
    def run(rows, *options, header=HEADER):
        np.savetxt(tmp_path / "bench.csv", rows, "%.4f", ",", header=header, comments="")
        return bathypod("calibrate", "bellows", tmp_path / "bench.csv", *COARSE, *options)

    return run


def assert_deviations_cover_the_errors(answer, truth):
    for kind in ("axial", "bending"):
        errors = np.log(answer[f"{kind}_stiffness"] / getattr(truth, f"{kind}_stiffness"))
        assert (np.abs(errors) < 3 * np.array(answer[f"{kind}_deviation"])).all()


def test_three_unequal_bellows_are_recovered_from_noisy_data(calibrate, truth):
    shift = [1e-3, -0.02, 0.1]
    answer = calibrate(measure(truth, force=5e-3, shift=shift), "--json").json
    assert_allclose(answer["axial_stiffness"], truth.axial_stiffness, rtol=0.01)
    assert sum(answer["bending_stiffness"]) == pytest.approx(truth.bending_stiffness.sum(), rel=0.015)
    assert_allclose(answer["tracker_shift"], shift, atol=5e-5)
    assert answer["scatter"] == pytest.approx(np.sqrt(3) * 5.3e-5, rel=0.25)
    assert answer["held_out_rows"] == 16
    assert answer["deviations"] == {}  # A linear actuator gets none of the extras.
    assert_deviations_cover_the_errors(answer, truth)


@pytest.mark.parametrize("rows", [15, 80, 400])
def test_the_stated_deviations_cover_the_errors_with_no_force_on_the_tip(calibrate, truth, rows):
    assert_deviations_cover_the_errors(calibrate(measure(truth, rows), "--json").json, truth)


def test_what_the_data_cannot_determine_is_named_and_left_alone(calibrate, truth, actuator):
    answer = calibrate(measure(truth, pressure=np.array([3e5, 0, 3e5])), "--json").json
    assert "axial_stiffness.b" in answer["undetermined"]
    assert "bending_stiffness.a" in answer["undetermined"]
    assert answer["axial_stiffness"][1] == pytest.approx(actuator.axial_stiffness[1], rel=0.1)
    assert answer["axial_stiffness"][0] == pytest.approx(truth.axial_stiffness[0], rel=0.03)


@pytest.mark.parametrize("guess", ["1 N/mm", "500 N/mm"])
def test_a_poor_first_guess_does_not_matter(calibrate, truth, guess):
    answer = calibrate(measure(truth, 30), "--set", f"bellows.axial_stiffness={guess}", "--json").json
    assert_allclose(answer["axial_stiffness"], truth.axial_stiffness, rtol=0.04)


def test_the_saved_file_predicts_the_real_actuator(calibrate, truth, tmp_path):
    rows, out = measure(truth, force=5e-3), tmp_path / "calibrated.yaml"
    assert "held-out error" in calibrate(rows, "--out", out).out
    settings = load_settings(out).bellows
    load = [5e5, 0, 2e5], [2e-3, 0, 0]
    assert_allclose(
        solve(Actuator.from_settings(settings), *load).position, solve(truth, *load).position, atol=6e-5
    )
    assert settings.estimator.axial_error < 0.01
    assert "--force" in calibrate(rows, "--out", out).err


def test_from_python_a_saved_file_keeps_the_overrides_of_the_robot_that_was_fitted(truth, tmp_path, capsys):
    columns, shares = dict(zip(HEADER.split(","), measure(truth, 20).T, strict=True)), []
    fit = fit_bellows(load_robot("bellows", {"bellows.sections": SECTIONS}), columns, progress=shares.append)
    fit.save(str(tmp_path / "a.yaml"))
    assert saved(tmp_path / "a.yaml").sections == SECTIONS
    assert score_bellows(tmp_path / "a.yaml", columns).rms_error == pytest.approx(fit.rms_error, rel=1e-3)
    assert (shares[0], shares[-1], capsys.readouterr()) == (0, 1, ("", ""))


def test_the_data_is_never_saved_over(calibrate, truth, tmp_path):
    outcome = calibrate(measure(truth, 20), "--out", tmp_path / "bench.csv", "--force")
    assert (outcome.code, "is an input" in outcome.err) == (2, True)
    assert (tmp_path / "bench.csv").read_text().startswith(HEADER)


def test_columns_may_be_named_by_an_option(calibrate, truth):
    rows = measure(truth, 20)
    named = calibrate(rows[:, 5::-1], "--columns", "z:mm,y:mm,x:mm,pc:kPa,pb:kPa,pa:kPa", "--json", header="")
    assert named.json == calibrate(rows, "--json").json


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows[:, [1, 0, 2, 3, 4, 5, 6, 7]], "no stiffnesses explain"),
        (lambda rows: rows * [1000, 1, 1, 1, 1, 1, 1, 1], "check the column's unit"),
        (lambda rows: rows * [1, 1, 1, 0, 0, 0, 1, 1], "no stiffnesses explain"),
        (lambda rows: np.tile(rows[:3], (10, 1)), "only 3 different loads"),
    ],
)
def test_data_that_cannot_be_right_saves_nothing(calibrate, truth, tmp_path, spoil, message):
    outcome = calibrate(spoil(measure(truth, 20)), "--out", tmp_path / "calibrated.yaml")
    assert outcome.code == 2
    assert message in outcome.err
    assert not (tmp_path / "calibrated.yaml").exists()


def saved(path):
    return Actuator.from_settings(load_settings(path).bellows)


def test_rows_that_drive_one_bellows_leave_the_others_as_the_file_has_them(
    calibrate, truth, actuator, tmp_path
):
    answer = calibrate(
        measure(truth, pressure=np.array([6e5, 0, 0])), "-o", tmp_path / "a.yaml", "--json"
    ).json
    model = saved(tmp_path / "a.yaml")
    assert {"axial_stiffness.b", "axial_stiffness.c", "bending_stiffness.b"} <= set(answer["undetermined"])
    assert_allclose(model.axial_stiffness[1:], actuator.axial_stiffness[1:])
    assert_allclose(model.bending_stiffness, actuator.bending_stiffness)
    assert model.axial_stiffness[0] == pytest.approx(truth.axial_stiffness[0], rel=0.03)


def test_the_saved_file_holds_the_trackers_frame_and_a_shift_is_a_problem(
    calibrate, bathypod, truth, tmp_path
):
    rows = measure(truth, 40, shift=[2e-3, 0, 3e-3])
    answer = calibrate(rows, "-o", tmp_path / "a.yaml", "--json").json
    model, origin = saved(tmp_path / "a.yaml"), load_settings(tmp_path / "a.yaml").bellows.bench.origin
    misses = [solve(model, 1e3 * row[:3]).position + origin - row[3:6] / 1e3 for row in rows]
    error = np.sqrt(np.sum(np.square(misses)) / len(rows))
    assert answer["rms_error"] == pytest.approx(error, rel=1e-3)
    assert "3.6" in answer["problems"][0]
    assert calibrate(rows, "--origin=2mm,0,3mm", "--json").json["problems"] == []

    def score(file):
        return bathypod("calibrate", file, tmp_path / "bench.csv", "--score", "--json").json

    assert score(tmp_path / "a.yaml")["rms_error"] == pytest.approx(error, rel=1e-3)
    assert score("bellows")["rms_error"] > 3e-3


def test_a_soft_actuator_is_recovered_through_a_turned_tracker_and_a_sensors_zero(calibrate, truth, tmp_path):
    soft = replace(truth, axial_stiffening=6e-7, tip_length=0.008, wet_weight=0.03, down=(1.0, 0.0, 0.0))
    rows, turn = measure(soft, 100, force=3e-3), Rotation.from_euler("xz", [90, 30], degrees=True)
    rows[:, :3] += 40
    rows[:, 3:6] = turn.apply(rows[:, 3:6]) + np.array([100, 200, 300])
    level = "--set", "bellows.mount.rpy=[0, 90 deg, 0]"
    answer = calibrate(rows, *level, "--plot", tmp_path / "fit.png", "-o", tmp_path / "a.yaml", "--json").json
    assert answer["held_out_rms_error"] < 1.3e-4
    assert_allclose(answer["tracker_rotation"], turn.as_matrix(), atol=0.02)
    expected = {"axial_stiffening": 6e-7, "tip_length": 0.008, "wet_weight": 0.03}
    for key, value in expected.items():
        assert abs(getattr(saved(tmp_path / "a.yaml"), key) - value) < 3 * answer["deviations"][key] < value
    assert (tmp_path / "fit.png").exists()


def test_a_score_names_columns_that_are_swapped(calibrate, actuator):
    rows = measure(replace(actuator, sections=SECTIONS), 20)
    assert calibrate(rows, "--score", "--json").json["problems"] == []
    (problem,) = calibrate(rows[:, [1, 0, *range(2, 8)]], "--score", "--json").json["problems"]
    assert "in the order pb, pa, pc" in problem


def test_a_score_says_when_the_tip_does_not_move(calibrate, truth):
    assert "hardly moves" in calibrate(measure(truth, 1), "--score", "--json").json["problems"][-1]


def test_wild_rows_are_named_and_change_nothing(calibrate, truth):
    clean = measure(truth, 60, force=5e-3)
    rows = clean.copy()
    rows[3, 3:6], rows[10, 4], rows[20, 0], rows[30, 1], rows[40, 3] = 0, 9999, 65535, 1400, rows[40, 3] + 3
    answer, expected = (
        calibrate(each, "--json").json for each in (rows, np.delete(clean, [3, 10, 20, 30, 40], 0))
    )
    assert sorted(line for rows in answer["left_out"] for line in rows["lines"]) == [5, 12, 22, 32, 42]
    assert_allclose(answer["axial_stiffness"], expected["axial_stiffness"], rtol=1e-3)


def test_a_repeated_header_loses_no_row(bathypod, truth, tmp_path):
    lines = [",".join(map(str, row)) for row in measure(truth, 30)]
    (tmp_path / "bench.csv").write_text("\n".join([HEADER, *lines[:20], HEADER, *lines[20:]]))
    assert bathypod("calibrate", "bellows", tmp_path / "bench.csv", *COARSE, "--json").json["rows"] == 30


@pytest.mark.parametrize("source", ["robot", "bellows"])
def test_saving_over_a_robots_file_keeps_the_rest_of_it(bathypod, truth, tmp_path, source):
    mount = "  mount: {link: head}  # on the neck\n"
    section = "bellows:" + find_file("bellows").read_text().partition("\nbellows:")[2] + mount
    rest = re.sub(r"^bellows:.*\n(?: .*\n)*", "", find_file("muscle").read_text(), flags=re.MULTILINE)
    rest = re.sub("format: .", f"format: {FORMAT}", rest)
    text = rest + section
    (robot := tmp_path / "robot.yaml").write_text(text)
    np.savetxt(tmp_path / "bench.csv", measure(truth, 30), "%.4f", ",", header=HEADER, comments="")
    before, given = load_settings(robot), robot if source == "robot" else source
    assert bathypod("calibrate", given, tmp_path / "bench.csv", *COARSE, "-o", robot, "--force").code == 0
    after = load_settings(robot)
    assert after.model_dump(exclude={"bellows"}) == before.model_dump(exclude={"bellows"})
    assert after.bellows.mount == before.bellows.mount
    assert_allclose(saved(robot).axial_stiffness, truth.axial_stiffness, rtol=0.04)
    assert robot.read_text().startswith(rest)
    assert source != "robot" or mount in robot.read_text()
