"""The search is replaced by one that says at once whether a robot's settings will do."""

import re
import shlex

import pytest

from bathypod.base.errors import ComputationError
from bathypod.design.mission import with_defaults
from bathypod.design.remedies import MisfitError, remedied
from bathypod.robot.description import load_robot


def search_for(will_do, kinds=0):
    def search(robot):
        if not will_do(robot.settings.design, with_defaults(robot)):
            raise MisfitError("No room.", kinds)
        return robot

    return search


def advice(search, overrides):
    with pytest.raises(ComputationError, match="No room") as caught:
        remedied(search, load_robot("motor", overrides))
    return str(caught.value).partition("No room. ")[2]


def test_a_default_gives_way_with_a_note_and_what_was_given_stays():
    search = search_for(lambda _, mission: mission.current < 0.08)
    robot, changes, (note,) = remedied(search, load_robot("motor", {"design.mission.payload": 1}))
    assert (robot.settings.design.mission.payload, changes["design.mission.current"]) == (1, "0.05 m/s")
    assert "current=0.05 m/s" in note


def test_the_advice_works_when_it_is_followed():
    search, given = search_for(lambda _, mission: mission.payload < 3), ["design.mission.payload=10 kg"]
    found = re.fullmatch(r"A design was found with (.*)\.", advice(search, given))
    assert (
        search(load_robot("motor", given + shlex.split(found[1])[1::2])).settings.design.mission.payload == 2
    )


def test_only_the_bound_that_is_in_the_way_is_named():
    given = {"design.bracket": "1 cm", "design.joints.lf_knee.muscles": ["d3"]}
    search = search_for(lambda design, _: not design.of("lf_knee").muscles)
    assert advice(search, given) == "A design was found without design.joints.lf_knee.muscles."


def test_more_kinds_are_taken_only_if_their_number_was_left_open():
    search = search_for(lambda design, _: design.kinds >= 5, kinds=5)
    assert remedied(search, load_robot("motor"))[1] == {"design.kinds": 5}
    assert advice(search, {"design.kinds": 4}) == 'A design was found with --set "design.kinds=5".'


def test_nothing_is_advised_that_did_not_work():
    said = advice(search_for(lambda *_: False), {"design.bracket": "1 cm"})
    assert "Nor was a design found without design.bracket." in said
    assert "A design was found" not in said
