"""A walk says what went wrong, and a good one says nothing."""

from pathlib import Path

import pytest

from bathypod.devices.signals import Velocity
from bathypod.experiments.walk import walk
from bathypod.robot.description import load_robot

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", ["motor", "muscle"])
@pytest.mark.parametrize("command", [Velocity(), Velocity(0.2), Velocity(-0.1), Velocity(0.1, 0.05)])
def test_a_good_walk_has_none(name, command):
    assert walk(load_robot(name), command.forward, command.turn, 20).problems == []


@pytest.mark.parametrize(
    ("name", "overrides", "speed", "code", "expected"),
    [
        ("muscle", ["water.current=[0, 0.45, 0]"], 0.2, "drifted", ["sideways", "current of 0.45 m/s"]),
        ("muscle", ["seabed.slope=22 deg"], 0.2, "missed_speed", ["slope of 22 degrees"]),
        ("muscle", ["valves.nominal_flow=15 L/min"], 0.2, "valves_saturated", ["saturated"]),
        ("muscle", ["muscles.0.rest_length=240 mm"], 0.2, "overstretched", ["overstretched lf_hip_extensor"]),
        ("motor", [], 0.9, "outside_envelope", ["scaled to"]),
        (
            HERE / "crab12_muscle.yaml",
            ["sim.muscle_strength=0.1"],
            0.2,
            "never_rose",
            ["never rose", "knee", "too weak"],
        ),
    ],
)
def test_a_bad_walk_names_what_went_wrong_and_the_likely_cause(name, overrides, speed, code, expected):
    problems = walk(name, speed, duration=12, overrides=overrides).problems
    assert [words for words in expected if words not in " ".join(problems)] == []
    assert code in [problem.code for problem in problems]


def test_a_standing_robots_sway_is_not_blamed_on_its_air_supply():
    """Standing takes next to no air. This run ends before the robot has settled."""
    (problem,) = walk("muscle", 0, duration=4, overrides=["valves.supply_flow=500 L/min"]).problems
    assert problem.code == "restless"
    assert "compressor" not in problem
