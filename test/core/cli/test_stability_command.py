import math
from pathlib import Path

import numpy as np
import pytest
import yaml

from bathypod import InputError, analyse_stability, assess_chain
from bathypod.base.results import answer_of
from bathypod.robot.description import build_robot, load_robot
from bathypod.settings.bundled import find_file
from bathypod.settings.model import settings_from


def test_json_has_the_reference_answer(bathypod):
    answer = bathypod(
        "stability", "chain", "--pressure", "mono=4 bar", "--angles", "0.1,-0.05,0.15", "--json"
    ).json
    assert answer["minors"] == pytest.approx([0.53604911, 0.13350960, 0.05826021])
    assert (answer["stable"], answer["shape"], answer["equilibrium"]) == (True, None, False)


def test_a_vented_chain_is_not_stable(bathypod):
    answer = bathypod("stability", "chain", "--pressure", "mono=0", "--pressure", "tri=0", "--json").json
    assert (answer["margin"], answer["stable"], answer["verdict"]) == (0, False, "slack")
    assert (answer["minors"], answer["minor_log10"]) == ([0, 0, 0], [None] * 3)


def test_a_file_that_gives_no_pressures_is_said_to_be_judged_vented(bathypod):
    assert "are all zero" in bathypod("stability", "muscle").out
    assert (
        "are all zero"
        not in bathypod("stability", "muscle", "--pressure", "neck_short=3bar", "--chain", "neck").out
    )


def test_every_question_is_answered_in_words_in_json_and_in_a_plot(bathypod, tmp_path):
    asked = [
        "stability",
        "chain",
        "--pressure",
        "tri=0.35MPa",
        "--limit",
        "$tri^$",
        "--hold",
        "tri",
        "--simulate",
    ]
    asked += ["--map", "mono", "$tri^$", "--friction", "2 mN*m", "--force-tolerance", "5 %"]
    asked += ["--set", "pairs.tri.group=$tri^$"]
    text = " ".join(bathypod(*asked, "--plot", tmp_path / "chain.png").out.split())
    for words in (
        "it buckles",
        "bow",
        "buckles it at 333.9 kPa",
        "431.7 to 500.0 kPa",
        "holds it",
        "it stays",
    ):
        assert words in text
    assert (tmp_path / "chain.png").read_bytes().startswith(b"\x89PNG")
    assert "--force" in bathypod(*asked, "--plot", tmp_path / "chain.png").err
    answer = bathypod(*asked, "--json").json
    assert answer["worst_case"]["margin"] < answer["margin"] < 0 < answer["holding"]["margin"]
    assert answer["friction_band"]["upper"][1] == pytest.approx(0.028, abs=0.001)


@pytest.fixture(scope="module")
def long_chain():
    document = yaml.safe_load(find_file("chain").read_text())
    short, *_, long = document["pairs"]
    document["muscle_types"]["thin"]["diameter"] = "13 mm"  # A hundred times the example's force.
    document["chain"]["links"] = [0.06] * 201
    document["pairs"] = [short | {"name": f"m{n}", "joints": [n, n]} for n in range(1, 201)]
    document["pairs"].append(long | {"joints": [1, 200]})
    return build_robot(settings_from(document, find_file("chain")))


@pytest.mark.parametrize("tri", [0, 3e5])
def test_200_joints_give_a_right_verdict_and_minors_that_mean_something(long_chain, tri):
    answer = answer_of(analyse_stability(long_chain, {"tri": tri}))
    assert answer["stable"] == (tri == 0) == (min(answer["minor_signs"]) > 0)
    assert answer["minors"][-1] is None
    if tri:
        sign, log = np.linalg.slogdet(answer["hessian"])
        assert (answer["minor_signs"][-1], answer["minor_log10"][-1]) == (
            sign,
            pytest.approx(log / math.log(10)),
        )
    else:
        assert answer["minor_log10"] == pytest.approx(np.arange(1, 201) * math.log10(85.936749))


def test_from_python_it_answers_the_same_questions_and_prints_nothing(capsys):
    result = analyse_stability("chain", {"tri": 3.5e5}, limit="tri", hold="tri", pressure_tolerance=1e4)
    assert result.margin == assess_chain("chain", {"tri": 3.5e5}).margin
    at_the_limit = analyse_stability("chain", {"tri": result.limits[0].buckling_pressure})
    assert at_the_limit.margin == pytest.approx(0, abs=1e-7)
    assert assess_chain("chain", result.holding.pressures).margin == pytest.approx(result.holding.margin)
    assert assess_chain("chain", result.worst_case.pressures).margin == pytest.approx(
        result.worst_case.margin
    )
    assert (result.map, result.simulation, capsys.readouterr()) == (None, None, ("", ""))


def test_from_python_a_small_whole_number_is_in_pascals():
    expected = assess_chain("chain", {"tri": "5 kPa"}).margin
    for pressures in ({"tri": 5000}, {"tri": np.int64(5000)}, [("tri", 5000)]):
        assert assess_chain("chain", pressures).margin == expected


@pytest.mark.parametrize(
    "options",
    [
        {"pressures": {"tri": np.nan}},
        {"pressures": 3e5},
        {"angles": 0.1},
        {"map": "tri"},
        {"nudge": 1},
        {"friction": "a"},
    ],
)
def test_from_python_a_bad_argument_is_an_input_error(options):
    with pytest.raises(InputError, match=next(iter(options)).rstrip("s")):
        analyse_stability("chain", **options)


def test_the_walk_through_takes_the_neck_from_buckling_to_stable_within_tolerances(bathypod):
    draft = bathypod("stability", "neck", "--hold", "long", "--simulate", "--json").json
    assert (draft["shape"], draft["simulation"]["shape"]) == ("zigzag", "zigzag")
    assert draft["holding"]["answer"] == "impossible"
    changes = [f"--set=pairs.{key}=15mm" for key in ("long.e0", "long.e1", "short2.e0", "short2.e1")]
    tolerances = ["--pressure-tolerance=20kPa", "--force-tolerance=10%"]
    final = bathypod(
        "stability", "neck", *changes, "--pressure=short=350kPa", *tolerances, "--simulate", "--json"
    ).json
    assert final["worst_case"]["bound"] > 0.5
    assert final["simulation"]["outcome"] == "returns"


def test_a_stance_load_takes_margin_from_a_routed_leg_that_can_still_be_held(bathypod):
    standing = bathypod("stability", "leg", "--hold", "hip_front", "--json").json
    hanging = bathypod("stability", "leg", "--set", "chains.left_front.loads=[]", "--json").json
    # Turning the hip lifts the foot against a quarter of the wet weight, at the end of a 0.775 m leg.
    load = load_robot("leg").wet_weight / 4
    assert hanging["hessian"][0][0] - standing["hessian"][0][0] == pytest.approx(load * 0.775, rel=1e-3)
    held = [f"--pressure={name}={pressure}" for name, pressure in standing["holding"]["pressures"].items()]
    answer = bathypod("stability", "leg", *held, "--simulate", "--json").json
    assert (answer["stable"], answer["equilibrium"], answer["simulation"]["outcome"]) == (
        True,
        True,
        "returns",
    )


def test_of_several_chains_the_weakest_is_reported(bathypod):
    chains = "chains={base: {joints: [joint1]}, middle: {joints: [joint2]}}"
    answer = bathypod("stability", "chain", "--set", chains, "--json").json
    assert answer["chain"] == "middle"
    assert answer["chains"] == pytest.approx({"base": 0.50639538, "middle": 0.26163653})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--pressure", "trii=1bar"], "did you mean 'tri'"),
        (["--pressure", "tri=0.4"], "forgotten unit"),
        (["--pressure", "tri=6bar"], "max_pressure"),
        (["--pressure", "tri"], "NAME=PRESSURE"),
        (["--angles", "0,0"], "expected 3 values"),
        (["--angles", "0,10,0"], "radians"),
        (["--map", "mono", "mono1"], "share a channel"),
        (["--force-tolerance", "10"], "10 %"),
        (["--up", "1,0,0", "--set", "water.depth=0.1"], "out of the water"),
        (["--chain", "neck"], "no chain 'neck'"),
    ],
)
def test_a_bad_option_gets_a_message(bathypod, options, message):
    outcome = bathypod("stability", "chain", *options)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err


def test_a_muscle_that_cuts_through_a_link_is_named(bathypod):
    file = Path(__file__).parent / "through_bone.yaml"
    (problem,) = bathypod("stability", file, "--json").json["problems"]
    assert "'back' cuts through 'lf_leg' and 'lf_foot'" in problem
    assert (
        bathypod(
            "stability", file, "--angles=-0.1", "--set=muscles.back.path.0.at=[-0.06, 0, -0.3]", "--json"
        ).json["problems"]
        == []
    )
