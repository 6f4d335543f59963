import numpy as np
import pytest

from bathypod import InputError, assess_chain, load_robot, muscle_type
from bathypod.design.catalogue import usual_muscles
from bathypod.muscle.laws import goes_slack, muscle_record, tension
from bathypod.settings.catalogue import catalogue

FESTO = muscle_type("festo-10")
PAIR = {
    "name": "a",
    "type": "festo-10",
    "joints": [1, 1],
    "offset": 0.02,
    "e0": 0.05,
    "e1": 0.05,
    "pressure": 5e5,
}
CHAIN = {"chain.links": [0.1, 0.1], "pairs": [PAIR]}


def test_festo_10_gives_the_forces_and_strokes_of_muscles_that_it_was_not_fitted_to():
    """The figures are from the lab's Fmax_CurveFit.m, at 620 kPa."""
    rests = np.array([54, 69, 151, 193, 275, 361, 571, 780]) / 1e3
    assert FESTO.force(rests, rests, 620e3) == pytest.approx(
        [238, 271, 347, 396, 412, 436, 462, 472], rel=0.08
    )
    free = np.array([14.8, 15.9, 15.2, 16.6, 17.1, 17.2, 18.2, 17.1]) / 100
    taut, slack = FESTO.force(rests, rests * (1 - free + [[0.02], [-0.02]]), 620e3)
    assert taut.all()
    assert not slack.any()


@pytest.mark.parametrize("name", catalogue())
def test_each_type_goes_slack_and_is_weaker_when_short(name):
    kind = muscle_type(name)
    assert goes_slack(muscle_record(kind.settings, 0.1))
    rests = np.array([6, 60]) * kind.settings.diameter
    short, long = kind.force(rests, 0.95 * rests, 6e5)
    assert 0 < short < 0.8 * long


def test_a_design_chooses_a_measured_type_in_place_of_the_generic_one_of_its_size():
    assert set(catalogue()) - set(usual_muscles()) == {"d10", "d20"}


def test_a_file_names_a_type_and_changes_single_keys_but_keeps_a_whole_one_of_its_own():
    def force(types):
        record = load_robot("chain", CHAIN | {"muscle_types": types}).muscles.records[0]
        return tension(record, 0.1, 5e5)[0]

    assert force({}) == pytest.approx(FESTO.force(0.1, 0.1, 5e5))
    assert force({"festo-10": {"strength": 0.5}}) == pytest.approx(force({}) / 2)
    own = {"law": "schulte", "diameter": 0.01, "braid_angle": "30 deg", "max_pressure": 6e5}
    assert force({"festo-10": own}) == pytest.approx(5e5 * np.pi / 4 * 0.01**2 * 5)


def test_hysteresis_is_no_part_of_the_margin():
    margins = [
        assess_chain(load_robot("chain", CHAIN | {"muscle_types.festo-10.hysteresis": share})).margin
        for share in (0.0, 0.2)
    ]
    assert margins[0] == margins[1]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: muscle_type("festo10"), "festo-10"),
        (lambda: FESTO.force(0, 0.1, 1e5), "rest_length"),
        (lambda: FESTO.force([0.1, 0.2], [0.1] * 3, 1e5), "arrays"),
        (
            lambda: load_robot("chain", CHAIN | {"muscle_types.festo-10.elastic_linear": 0.0}),
            "festo-10.elastic",
        ),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
