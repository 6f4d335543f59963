from pathlib import Path

import numpy as np
import pytest

from bathypod import InputError
from bathypod.robot.description import as_robot
from bathypod.settings.model import load_settings
from bathypod.settings.overrides import apply_overrides


@pytest.mark.parametrize(
    ("overrides", "texts"),
    [
        ({"water.depth": 30, "fixed_base": np.True_}, ["water.depth=30", "fixed_base=true"]),
        ({"water.depth": np.float32(2.5), "tether": None}, ["water.depth=2.5", "tether=null"]),
        ({"water.depth": "30 ft", "urdf": Path("a #1.urdf")}, ["water.depth=30 ft", "urdf='a #1.urdf'"]),
        ({"water.current": np.array([1e-5, 0, 0])}, ["water.current=[1e-5, 0, 0]"]),
        ({"water.current": (np.int64(1), "1 knot", 0)}, ["water.current=[1, 1 knot, 0]"]),
        ({"water": {"waves": {"seed": 3}}}, ["water.waves.seed=3"]),
        ("water.depth=30", ["water.depth=30"]),
        (None, []),
    ],
)
def test_overrides_from_python_mean_what_their_texts_do(overrides, texts):
    assert load_settings("motor", overrides).model_dump() == load_settings("motor", texts).model_dump()


def test_a_nested_dict_keeps_the_other_keys_and_may_hold_a_name_with_a_dot():
    changed = apply_overrides({"stand": {"hip": "1"}}, {"stand": {"knee.1": 2}})
    assert changed == {"stand": {"hip": "1", "knee.1": "2"}}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"water.dept": 3}, "water.dept: unknown key; did you mean 'depth'"),
        ({"water.depth": np.nan}, "water.depth: expected a number"),
        ({"water.depth": True}, "water.depth: expected a number"),
        ({"water.depth": {1, 2}}, "water.depth: expected a number, a text"),
        ({"valves.supply": 6.0}, "valves.supply: 6 would be pascals"),
        ({"feet.9": "toe"}, "feet.9.*has no item"),
        ([("water.depth", 3)], "expected KEY=VALUE"),
        (0.2, "expected KEY=VALUE"),
    ],
)
def test_a_bad_override_is_refused_by_its_key_in_words_that_suit_python(overrides, message):
    with pytest.raises(InputError, match=message) as refusal:
        load_settings("motor", overrides)
    assert "--set" not in str(refusal.value)


def test_a_robot_takes_more_overrides_and_keeps_those_that_it_has():
    fresh = as_robot("motor", {"water.density": 1000})
    assert as_robot(fresh, {}) is fresh
    weightless = as_robot(fresh, {"gravity": 0})
    assert (weightless.settings.water.density, weightless.wet_weight) == (1000, 0)
