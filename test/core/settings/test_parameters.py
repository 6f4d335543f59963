"""The settings as ROS parameters, as `ros2 param dump` writes them and a launch reads them."""

import pytest
import yaml

from bathypod.settings.model import load_settings
from bathypod.settings.parameters import changed_parameters, flat_settings


def dump(settings):
    values = {
        key: list(value) if isinstance(value, tuple) else value for key, value, *_ in flat_settings(settings)
    }
    return yaml.safe_load(yaml.safe_dump(values))


@pytest.mark.parametrize("name", ["motor", "muscle", "chain", "bellows"])
def test_a_dump_changes_only_what_was_edited(name):
    overrides = ["valves.fill_lag=70 ms", "water.depth=12"]
    parameters = dump(load_settings(name, overrides))
    assert changed_parameters(name, overrides, parameters) == []
    edited = parameters | {"safety.timeout": 0.2, "safety.deadman": "null"}
    assert changed_parameters(name, overrides, edited) == ["safety.timeout=0.2"]


def test_a_channel_has_no_parameter_for_what_it_inherits_so_any_value_for_it_counts():
    overrides, key = ["valves.fill_lag=70 ms"], "valves.channels.neck_long.fill_lag"
    assert key not in dump(load_settings("muscle", overrides))
    assert changed_parameters("muscle", overrides, {key: 0.03}) == [f"{key}=0.03"]
