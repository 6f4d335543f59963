"""What a walk says of its air: a supply that is too small is named, and a tank's range is true or withheld."""

import pytest

from bathypod import load_robot, walk

LINE = "tether={{length: 150 m, diameter: 14 mm, anchor: [-20, 0], bore: {} mm}}"


def walked(*overrides, **arguments):
    return walk(load_robot("muscle", overrides), **{"duration": 12} | arguments)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["valves.supply_flow=4 cfm", "valves.receiver=100 L"], "the compressor gives 113"),
        ([LINE.format(6)], "air line is too thin"),
    ],
)
def test_a_supply_that_cannot_keep_up_is_named_before_it_is_spent(overrides, cause):
    result = walked(*overrides)
    assert result.fault is None
    assert cause in result.problems[0]


def test_a_line_that_is_wide_enough_is_not_named():
    assert not walked(LINE.format(7)).problems


def test_a_supply_that_is_too_weak_for_the_depth_is_named_first_and_the_advice_works():
    assert "supply is too weak" in (problem := walked("water.depth=60").problems[0])
    assert "13 bar" in problem
    assert not walked("water.depth=60", "valves.supply=13 bar").problems


def test_a_true_leak_is_not_blamed_on_the_supply():
    result = walked("sim.faults=[{kind: leak, channel: lf_knee_extensor, start: 6 s}]")
    assert "lf_knee_extensor leaks" in result.problems[0]


def test_the_range_is_that_of_the_long_run_though_the_robot_grows_lighter():
    tank = "valves.tank={volume: 2 L, pressure: 300 bar}"
    short, whole = walked(tank, speed=0.3, duration=20), walked(tank, speed=0.3, duration=200)
    assert "reserve" in whole.fault
    assert (short.range, short.endurance) == pytest.approx((whole.distance, whole.duration), rel=0.05)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["valves.tank={volume: 40 L, pressure: 300 bar}"], "it will float first"),
        (
            ["valves.tank={volume: 30 L, pressure: 300 bar}"],
            "as that is used it goes wrong",
        ),
        (["valves.tank={volume: 12 L, pressure: 200 bar}", "seabed.slope=8 deg"], "reaches the surface"),
    ],
)
def test_a_range_that_it_could_not_walk_is_withheld_with_the_cause(overrides, cause):
    result = walked(*overrides)
    assert (result.range, result.endurance) == (None, None)
    assert cause in result.problems[-1]
