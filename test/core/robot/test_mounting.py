import math

import pytest

from bathypod.base.errors import InputError
from bathypod.robot.description import load_robot

ROUTED = "muscles=[{name: m, type: thin, path: [{link: link0}, {link: %s, at: [0.01, 0.01, 0]}]}]"
SCHULTE = "muscle_types.thin={law: schulte, diameter: 1 mm, braid_angle: 20 deg, max_pressure: 5 bar, %s}"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["pairs.tri.joints=[1, 4]"], r"pairs\.3\.joints: .* from 1 to 3"),
        (["pairs.tri.joints=[3, 1]"], r"pairs\.3\.joints"),
        (["pairs.tri.e0=61 mm"], r"pairs\.3\.e0: 61 mm is longer than its link"),
        (["pairs.tri.offset=3 bar"], r"pairs\.3\.offset: .* wrong dimension"),
        (["pairs.tri.pressure=6 bar"], r"pairs\.3\.pressure: .* max_pressure"),
        (["pairs.tri.pressure=3"], r"pairs\.3\.pressure: .* forgotten unit"),
        (["pairs.tri.type=thinn"], r"pairs\.3\.type: .* did you mean 'thin'"),
        (["pairs.tri.name=mono1"], r"pairs\.3\.name"),
        (["pairs.tri.group=mono1_left"], r"pairs\.3\.group: .* other muscles"),
        (["pairs.tri.rest_length=21"], r"pairs\.3\.rest_length"),
        (["pairs.tri.channel=a", "pairs.tri.left_pressure=1 bar"], r"pairs\.3\.pressure: .* share a valve"),
        (["muscle_types.thin.braid_angle=55 deg"], r"thin\.braid_angle: .* 54\.7"),
        (["muscle_types.thin.max_contraction=[[2e5, 0.1], [1e5, 0.2]]"], r"thin\.max_contraction: .* rise"),
        ([SCHULTE % "elastic_quadratic: 500"], r"thin\.elastic_quadratic: .* never falls to zero"),
        ([f"chain.links={[0.01] * 258}"], r"chain\.links: .* 256 joints"),
        (["chain.joint_names=[a, b]"], r"chain\.joint_names"),
        (["chains.neck.joints=[joint7]"], r"chains\.neck\.joints: .* did you mean"),
        ([ROUTED % "link9"], r"muscles\.0\.path\.1\.link"),
        ([ROUTED % "link0"], r"muscles\.0\.path: it crosses no moving joint"),
    ],
)
def test_a_bad_file_gets_an_error_that_names_the_key(overrides, message):
    with pytest.raises(InputError, match=message):
        load_robot("chain", overrides)


def test_a_chain_is_bolted_down_with_no_gravity_or_water_unless_it_asks():
    bench, tank = load_robot("chain").settings, load_robot("chain", ["water.depth=2"]).settings
    assert (bench.fixed_base, bench.gravity, bench.water.density) == (True, 0, 0)
    assert (tank.gravity, tank.water.density) == (9.81, 1025)


def test_muscles_on_one_channel_get_one_pressure():
    muscles = load_robot("chain", [f"pairs.mono{n}.channel=short" for n in (1, 2, 3)]).muscles
    assert muscles.channel_names == ("short", "tri_left", "tri_right")
    assert muscles.pressures_with([("mono2_left", 1e5), ("tri_right", 0)]).tolist() == [1e5, 3e5, 0]


def test_rest_length_is_the_straight_length_unless_precontracted():
    records = load_robot("chain", ["pairs.tri.precontraction=10 %"]).muscles.records
    assert records["rest_length"][[0, -1]] == pytest.approx(
        [math.hypot(0.03, 0.009), math.hypot(0.21, 0.009) / 0.9]
    )
