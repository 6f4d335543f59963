import pytest

from bathypod.robot.description import load_robot
from bathypod.studies.tuning.goal import Constraints, Objective, checks_for, judge
from bathypod.studies.tuning.knobs import Knob, choose_knobs
from bathypod.studies.tuning.tuner import finalists, search
from bathypod.trials.trial import Outcome


def walked(**changes):
    measures = {"speed": 0.5, "dt": 0.001, "irregularity": 0, "torque_use": 0.5, "rate_use": 0.5}
    return Outcome("ok", measures | {"heading_change": 0, "min_margins": {"leg": 5}} | changes)


@pytest.fixture(scope="module")
def trials():
    return checks_for(load_robot("motor"), walked())


def faults(trial, outcome):
    return " ".join(
        judge(trial, outcome, walked(), Objective("speed"), Constraints(margins={"leg": 3})).faults
    )


def test_the_step_that_was_really_taken_is_halved_and_must_not_matter_either_way(trials):
    (trial,) = (trial for trial in trials if "sim.dt" in trial.changes)
    assert trial.changes == {"sim.dt": 0.0005}
    assert not faults(trial, walked(speed=0.505))
    assert "+4%" in faults(trial, walked(speed=0.52))
    assert "-4%" in faults(trial, walked(speed=0.48))


@pytest.mark.parametrize(
    ("outcome", "fault"),
    [
        (Outcome("fell"), "falls"),
        (walked(speed=0.35), "-30%"),
        (walked(torque_use=1.0), "torque"),
        (walked(rate_use=1.2), "joint's speed"),
        (walked(heading_change=-1.0), "heading"),
        (walked(min_margins={"leg": 2}), "buckling"),
    ],
)
def test_a_perturbed_gait_may_be_uneven_but_keeps_its_limits(trials, outcome, fault):
    assert not faults(trials[-1], walked(speed=0.45, irregularity=0.1))
    assert fault in faults(trials[-1], outcome)


def test_the_search_finds_an_optimum_beside_a_cliff_within_its_runs():
    tried = []

    def costs(generation):
        tried.extend(generation)
        return [100 if c["a"] > 3 else -c["a"] + (c["b"] - 0.5) ** 2 for c in generation]

    search([Knob(("a",), 0.1, 10, 1), Knob(("b",), -1, 1, 0)], costs, runs=255, seed=0)
    assert len(tried) == 255
    assert tried[-1] == pytest.approx({"a": 3, "b": 0.5}, abs=0.15)


def test_saving_air_varies_one_stiffness_for_all_legs_and_never_shortens_the_longest_stride():
    robot = load_robot("muscle")
    drive, *others = choose_knobs(robot, Objective("air", 0.2))
    assert drive.low == robot.settings.gait.u0
    knobs = [knob for knob in others if knob.keys[0].startswith("controller")]
    assert [knob.keys for knob in knobs] == [
        tuple(f"controller.chains.{leg}_leg.stiffness" for leg in ("lf", "rf", "lh", "rh"))
    ]
    assert knobs[0].value(knobs[0].start_place) == robot.settings.controller.chains["lf_leg"].stiffness


def test_a_long_search_also_checks_all_that_the_usual_one_would():
    costs = {run: 1 / (1 + run) for run in range(2000)}
    long = finalists(costs, 2000)
    assert long[0] == 1999
    assert set(finalists(costs, 200)) < set(long)
