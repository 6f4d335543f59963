import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

from bathypod import ComputationError, InputError, load_robot, solve_bellows


def test_it_gives_the_pose_in_si(bathypod):
    answer = bathypod(
        "bellows", "bellows", "--pressures", "3 bar,0.1MPa,0", "--tip-force", "2mN,-1e-3,0", "--json"
    )
    assert_allclose(answer.json["position"], [0.00220218, -0.00438264, 0.02568032], atol=1e-8)
    assert_allclose(answer.json["rpy"], [0.311661, 0.111044, 0.010048], atol=1e-6)
    assert answer.json["stable"]
    assert {"bend", "heights", "iterations", "compliance", "by_pressure"} <= set(answer.json)


def test_it_prints_the_pose(bathypod):
    assert "26.602, 24.762, 24.762 mm" in bathypod("bellows", "bellows", "--pressures", "0.2MPa,0,0").out


def test_buckling_is_an_answer_without_a_pose(bathypod, tmp_path):
    push = "--pressures", "0,0,0", "--tip-force", "0,0,-60mN", "--plot", tmp_path / "shape.png"
    answer = bathypod("bellows", "bellows", *push, "--json").json
    assert answer == {"stable": False, "critical_load_fraction": pytest.approx(55 / 60, abs=0.01)}
    assert not (tmp_path / "shape.png").exists()


def test_a_failed_solve_exits_with_1(bathypod):
    outcome = bathypod("bellows", "bellows", "--pressures", "0,0,0", "--tip-force", "0,0,50", "--json")
    assert (outcome.code, outcome.out) == (1, "")


def test_aim_round_trips(bathypod):
    aimed = bathypod("bellows", "bellows", "--aim", "-0.48,0.36,0.8", "--extension", "4mm", "--json").json
    pressures = ",".join(f"{pressure} Pa" for pressure in aimed["pressures"])
    again = bathypod("bellows", "bellows", "--pressures", pressures, "--json").json
    assert aimed["reached"]
    assert_allclose(again["direction"], [-0.48, 0.36, 0.8], atol=1e-5)
    assert again["extension"] == pytest.approx(0.004, abs=1e-7)


def test_out_of_reach_it_gives_the_nearest(bathypod):
    outcome = bathypod("bellows", "bellows", "--aim", "0,1,-0.2")
    assert "out of reach" in outcome.out
    assert "0.000, 1500.000, 1500.000 kPa" in outcome.out


def test_it_draws_the_shape_and_the_workspace_but_overwrites_neither(bathypod, tmp_path):
    shape, reach = tmp_path / "shape.png", tmp_path / "new" / "reach.svg"
    arguments = "bellows", "bellows", "--aim", "1,0,1", "--plot", shape, "--workspace", reach, "--json"
    arguments += "--set", "bellows.sections=10"
    assert bathypod(*arguments).json["workspace"]["extension_range"][1] == pytest.approx(0.014263, abs=1e-6)
    assert plt.imread(shape).std() > 0.05
    assert "Directions of the tip" in reach.read_text()
    assert "--force" in bathypod(*arguments).err


def test_from_python_it_takes_a_robot_overrides_and_arrays(capsys):
    result = solve_bellows(load_robot("bellows"), np.full(3, 200_000), overrides={"bellows.area": "4 mm^2"})
    assert result.extension == pytest.approx(2e5 * 4e-6 / 211.45)
    buckled = solve_bellows("bellows", aim=(0, 0, 1), tip_force=(0, 0, -0.06))
    assert (buckled.stable, buckled.reached, buckled.position) == (False, False, None)
    with pytest.raises(ComputationError, match="no stable shape"):
        buckled.figure()
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    "pressures", [2e5, (2e5, 0), (np.nan, 0, 0), (None, 0, 0), (200, 0, 0), np.zeros((3, 3))]
)
def test_from_python_bad_pressures_are_an_input_error(pressures):
    with pytest.raises(InputError, match="pressures"):
        solve_bellows("bellows", pressures)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give --pressures"),
        ("--pressures 0.2,0,0", "forgotten unit"),
        ("--pressures 1bar,0", "expected 3 values"),
        ("--pressures 0,2MPa,0", "in b is beyond bellows.max_pressure"),
        ("--pressures 0,0,-1bar", "in c is beyond bellows.min_pressure"),
        ("--pressures 0,0,0 --aim 0,0,1", "either"),
        ("--extension 1mm", "needs a direction"),
        ("--aim 0,0,0", "not all zero"),
        ("--aim 0,0,1 --plot shape.docx", ".png"),
        ("--aim 0,0,1 --set bellows=", "describes no bellows"),
        ("--interactive", "needs a display"),
    ],
)
def test_bad_input_exits_with_2(bathypod, arguments, message):
    outcome = bathypod("bellows", "bellows", *arguments.split())
    assert outcome.code == 2
    assert message in outcome.err
