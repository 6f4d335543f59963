import pytest

from bathypod.base.errors import InputError
from bathypod.design import designer
from bathypod.design.budget import budget_notes, trimmed
from bathypod.design.rigs import without_old_parts
from bathypod.robot.description import load_robot
from bathypod.trials.variants import variant

WAVES = "design.mission.waves={height: 2 m, period: 6 s, spectrum: regular}"


@pytest.fixture(autouse=True)
def _no_search(monkeypatch):
    def begin(*_, **__):
        raise TimeoutError

    monkeypatch.setattr(designer, "import_with", begin)
    monkeypatch.setattr(designer, "find_design", begin)


@pytest.mark.parametrize("robot", ["servo", "motor"])
@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["design.mission.step=4"], "design.mission.step: 4 m is higher"),
        (["design.mission.payload=500"], "design.mission.payload: 500 kg is over"),
        ([WAVES, "design.mission.depth=2 m"], "design.mission.waves.height: .* break in 2 m"),
        (["design.mission.current=0.2", "water.density=0"], "design.mission.current: there is no water"),
        (["design.budget.taken_out={thigh: 1 g}"], "design.budget.taken_out: the URDF has no link"),
        (["design.budget.taken_out={'*': 900 kg}"], "design.budget.taken_out: .*less than the link's own"),
        (["design.budget.parts.valve.mass=1"], "design.budget.parts.valve: should be 'valves'"),
        (["design.muscles=[festo10]"], "design.muscles: .*'festo-10'"),
        (["design.joints.elbow.reserve=2"], "design.joints.elbow: the URDF has no"),
    ],
)
def test_a_bad_key_is_refused_before_any_walk(robot, overrides, words):
    with pytest.raises(InputError, match=words):
        designer.design_muscles(robot, overrides, jobs=1)


@pytest.mark.parametrize("robot", ["servo", "motor"])
def test_a_hard_mission_is_left_to_the_search(robot):
    with pytest.raises(TimeoutError):
        designer.design_muscles(robot, [WAVES, "design.mission.step=5 cm"], jobs=1)


def test_a_rig_that_is_designed_again_loses_the_last_designs_parts_and_keeps_its_own():
    rig = load_robot("leg", {"parts.camera": {"link": "base_link", "mass": 1}})
    designed = variant(rig.settings, trimmed(rig.settings, {}))
    assert len(designed.settings.parts) > 1
    assert list(without_old_parts(designed).parts) == ["camera"]


def test_a_design_for_air_that_is_given_water_is_told_to_design_again():
    with pytest.raises(InputError, match=r"valves\.tank: is for air.*design again"):
        load_robot("muscle", {"valves": {"fluid": "water", "tank": {"volume": "1 L", "pressure": "200 bar"}}})


def test_a_weighed_part_that_the_design_has_none_of_is_named():
    parts = {"battery": {"mass": 1}, "pump": {"mass": 0}, "valves": {"mass": 1}}
    given = load_robot("muscle", {"design.budget.parts": parts}).settings
    designed = load_robot("muscle", {"parts.valves": {"link": "base_link", "mass": 1}})
    assert [note.split()[0] for note in budget_notes(given, designed)] == ["design.budget.parts.battery"]
