import math

import numpy as np
import pytest

from bathypod.base.errors import InputError
from bathypod.design.brief import at_its_depth
from bathypod.design.budget import mass_budget, trim_states, trimmed
from bathypod.design.equipment import equipment
from bathypod.experiments.walk import walk
from bathypod.fitting.identifying.sharing import link_changes, totals
from bathypod.importing.balance import balance
from bathypod.robot.description import load_robot
from bathypod.robot.pairs import clash
from bathypod.settings.model import load_settings
from bathypod.settings.overrides import ABSENT
from bathypod.trials.variants import RobotFile, variant

TANK = {"valves.tank": {"volume": "12 L", "pressure": "200 bar"}}


def lines_of(robot):
    return {line.name: line for line in mass_budget(robot)}


def test_a_part_adds_its_mass_its_buoyancy_and_its_inertia_to_its_own_link():
    bare = load_robot("motor")
    lamp = {"link": "lf_toe", "mass": "300 g", "volume": "0.2 L", "at": [0.01, 0, 0]}
    tube = {"link": "base_link", "mass": 2, "cylinder": [0.1, 0.4], "at": [0, 0, 0.5]}
    robot = load_robot("motor", {"parts": {"lamp": lamp, "tube": tube}})
    before, after, shank = bare.skeleton.bodies, robot.skeleton.bodies, bare.skeleton.links["lf_toe"].body
    added = np.zeros(len(before))
    added[[0, shank]] = 2, 0.3
    assert after["mass"] - before["mass"] == pytest.approx(added)
    assert robot.volume - bare.volume == pytest.approx(0.2e-3 + math.pi * 0.05**2 * 0.4)
    reduced, offset = 1 / (1 / 2 + 1 / before["mass"][0]), np.array([0, 0, 0.5]) - before["centre"][0]
    about_x = 2 * 0.05**2 / 2 + reduced * (offset[1:] ** 2).sum()
    assert after["inertia"][0, 0, 0] - before["inertia"][0, 0, 0] == pytest.approx(about_x)
    assert robot.hulls["drag"].sum() > bare.hulls["drag"].sum()


def test_a_measured_drag_is_shared_with_the_parts():
    robot = load_robot(
        "motor", {"parts.foam": {"link": "base_link", "mass": 1, "box": [1, 1, 1], "at": [0, 0, 1]}}
    )
    wanted = totals(robot) * np.array([[1.5], [np.nan], [np.nan]])
    changes, problems = link_changes(robot, wanted)
    assert not problems
    assert "links.foam_part.drag" in changes


def test_air_weighs_only_in_a_part_that_holds_it_so_that_older_files_weigh_as_they_did():
    bare, part = load_robot("muscle"), {"parts.bottle": {"link": "base_link", "mass": 0, "holds_air": True}}
    assert load_robot("muscle", TANK).mass == bare.mass == load_robot("muscle", part).mass
    # Air at 201 bar and 20 degrees C has a compressibility of 1.03.
    air = 201e5 * 0.012 / (1.03 * 287.05 * 293.15) - 1.204 * 0.012
    assert load_robot("muscle", TANK | part).mass - bare.mass == pytest.approx(air, rel=0.01)


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"parts.a": {"link": "base_lnk", "mass": 1}}, "parts.a.link.*base_link"),
        ({"parts.a": {"link": "base_link", "mass": 1, "box": [1, 1, 1], "volume": 1}}, "parts.a.volume"),
        ({"parts.a": {"link": "lf_toe", "mass": 1, "holds_air": True}}, "parts.a.link.*root"),
        ({"links.lf_leg.taken_out": 100}, "links.lf_leg.taken_out.*less than"),
        ({"design.budget.taken_out": {"*_thig": 0.1}}, "design.budget.taken_out.*no link"),
        ({"design.budget.parts.valve.mass": 1}, "design.budget.parts.*valves"),
    ],
)
def test_bad_parts_are_refused_by_their_key(overrides, words):
    with pytest.raises(InputError, match=words):
        trimmed(load_robot("motor", overrides).settings, {})


@pytest.mark.parametrize(("litres", "pounds"), [(0.88, 2.72), (2.87, 8.09), (5.74, 15.3), (11.11, 31.38)])
def test_a_tank_weighs_as_a_real_cylinder_of_luxfers_does(litres, pounds):
    robot = load_robot("muscle", {"valves.tank": {"volume": litres / 1e3, "pressure": "3000 psi"}})
    (tank,) = (item for item in equipment(robot, 100.0) if item.group == "tank")
    assert tank.mass == pytest.approx(0.4536 * pounds, rel=0.07)


def test_a_trimmed_robot_has_each_part_once_and_stands_level_on_a_full_tank_and_an_empty_one(tmp_path):
    given = {
        "design.budget": {
            "taken_out": {"*_thigh": "100 g"},
            "parts": {"valves": {"mass": "3 kg"}},
            "wet_weight": 100,
        },
        "parts.camera": {"link": "base_link", "mass": 3, "at": [0.35, 0.1, 0]},
        "links.base_link.ballast": {"mass": 4},
    }
    settings, bare = load_settings("muscle", given), load_robot("muscle")
    changes = trimmed(settings, TANK)
    assert trimmed(settings, changes) == changes
    RobotFile(settings, changes).save(tmp_path / "trimmed.yaml")
    full = load_robot(tmp_path / "trimmed.yaml")
    lines, muscles = lines_of(full), ("muscles", "fittings")
    assert lines["structure"].mass + sum(lines[name].mass for name in muscles) == pytest.approx(bare.mass)
    assert lines["structure"].volume + sum(lines[name].volume for name in muscles) == pytest.approx(
        bare.volume
    )
    assert [lines[name].mass for name in ("taken out", "valves", "camera")] == pytest.approx([-0.4, 3, 3])
    assert lines["hoses"].mass == pytest.approx(
        len(bare.valve_names) * 0.5 * 0.0188, rel=0.01
    )  # Of 6 by 4 mm.
    on_shank = [part for part in full.settings.parts.values() if part.link == "lf_shank"]
    assert [part.group for part in on_shank] == ["brackets"]
    assert not full.obstructions(np.array([full.stand, full.lie]))
    assert not clash(full, full.lie)

    empty = variant(full.settings, {"valves.tank": ABSENT})
    assert np.hypot(*balance(variant(settings, {})).load_offset) > 0.05  # The camera is off to one corner.
    for robot, state in zip((full, empty), trim_states(full), strict=True):
        series = walk(robot, 0.0, duration=13, series=True, endurance=False).series
        forces = series.group("foot_force")[-100:].mean(axis=0)
        assert forces.sum() == pytest.approx(state.wet_weight, rel=0.05)
        assert forces == pytest.approx(forces.mean(), rel=0.05)
        assert np.abs(series.columns("roll", "pitch")[-100:]).max() < math.radians(0.2)
        assert state.righting_height > 0
    assert empty.wet_weight == pytest.approx(100, rel=0.01)
    assert full.wet_weight - empty.wet_weight == pytest.approx(9.81 * 2.8, rel=0.02)


def test_a_pump_and_its_battery_go_into_the_trunk_while_it_has_room():
    housed, inside = (
        variant(
            settings := load_settings("muscle-water", {"design.budget.room": room}), trimmed(settings, {})
        )
        for room in (0, 1)
    )
    assert lines_of(housed)["battery"].mass == pytest.approx(1000 / 180, rel=1e-3)
    assert "housings" in lines_of(housed)
    assert "housings" not in lines_of(inside)
    assert lines_of(inside)["foam"].volume > lines_of(housed)["foam"].volume
    assert inside.wet_weight == pytest.approx(load_robot("muscle-water").wet_weight, rel=0.01)


def test_a_robot_that_is_too_light_gets_lead_low_in_its_trunk():
    settings = load_settings("motor", {"design.budget.parts.valves.mass": 0})
    robot = variant(settings, trimmed(settings, {}, wet_weight=500.0))
    assert robot.wet_weight == pytest.approx(500, rel=0.01)
    assert not {"foam", "valves"} & lines_of(robot).keys()
    assert robot.settings.links["base_link"].ballast.at[2] <= 0


def test_a_housing_for_few_boards_is_still_wide_and_long_enough_for_a_mega():
    settings = load_settings(
        "motor",
        {"design.budget.parts.valves.mass": 0, "valves.tank": {"volume": "1 L", "pressure": "200 bar"}},
    )
    parts = variant(settings, trimmed(settings, {})).settings.parts
    diameter, length = parts["left_housing"].cylinder
    assert diameter * 0.73**0.5 > 0.0533  # What its wall leaves.
    assert length > 0.1016


def test_a_finished_design_is_listed_at_the_depth_that_its_mission_now_has():
    robot = at_its_depth(load_robot("muscle", {"water.depth": 5, "design.mission.depth": 20}))
    assert robot.settings.seabed_pressure == pytest.approx(20 * 9.81 * robot.settings.water.density, rel=1e-3)
