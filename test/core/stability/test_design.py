import itertools

import numpy as np
import pytest

from bathypod.stability.friction import friction_band
from bathypod.stability.holding import holding_pressures
from bathypod.stability.sweeps import pressure_limit, stability_map
from bathypod.stability.tolerance import worst_case

ONE_JOINT = (
    "chain.links=[0.06, 0.06]",
    "pairs=[{name: a, type: thin, joints: [1, 1], offset: 5 mm, e0: 4 cm, e1: 4 cm, pressure: 3 bar}]",
)


def margin(example, *overrides, **megapascals):
    statics, pressures = example(*overrides, **megapascals)
    return statics.at(pressures).margin


def test_full_short_pairs_buckle_at_367_kilopascals_in_the_long_one(example):
    limit = pressure_limit(*example(mono=0.5), "tri")
    assert limit.buckling_pressure == pytest.approx(367e3, abs=500)
    assert limit.stable_ranges == [(0, limit.buckling_pressure)]
    assert margin(example, mono=0.5, tri=limit.buckling_pressure / 1e6) == pytest.approx(0, abs=1e-8)


def test_a_muscle_that_only_helps_has_no_buckling_pressure(example):
    limit = pressure_limit(*example(), "mono")
    assert limit.buckling_pressure is None
    assert limit.stable_ranges == [(pytest.approx(3e5 * 0.74058 / 0.85937, rel=1e-4), 5e5)]


def test_a_gap_in_the_stable_pressures_is_found(example):
    # The short pairs soften where their contraction rises faster than their pressure.
    soft = "muscle_types.thin.max_contraction=[[3e5, 0.17], [3.5e5, 0.24]]"
    (_, top), (bottom, _) = pressure_limit(*example(soft), "mono").stable_ranges
    assert margin(example, soft, mono=(top + bottom) / 2e6) < 0


def test_the_map_holds_the_margin_at_each_pair_of_pressures(example):
    chart = stability_map(*example(), ("mono", "tri"))
    mono, tri = chart.pressures[0][40], chart.pressures[1][10]
    assert chart.margins[40, 10] == pytest.approx(margin(example, mono=mono / 1e6, tri=tri / 1e6))


def test_holding_gives_the_least_common_pressure(example):
    holding = holding_pressures(*example(tri=0.35), "tri")
    ((low, high),) = holding.common_ranges
    assert (holding.answer, high) == ("held", 5e5)
    assert margin(example, tri=0.35, mono=low / 1e6 - 1e-4) < 0 < margin(example, tri=0.35, mono=low / 1e6)


def test_holding_proves_when_nothing_would(example):
    holding = holding_pressures(*example(tri=0.4), "tri")
    assert holding.answer == "impossible"
    assert holding.bound == pytest.approx(
        -0.119213, rel=1e-2
    )  # The reference's margin with the short pairs full.


@pytest.mark.parametrize(
    ("name", "angles"), [("mono1", None), ("tri_left", None), ("tri", [0.02, -0.01, 0.03])]
)
def test_holding_finds_unequal_pressures_that_balance_the_posture(example, name, angles):
    statics, pressures = example(angles=angles, mono1=0.02 if name == "mono1" else 0.3)
    held = statics.robot.muscles.pressures_with(holding_pressures(statics, pressures, name).pressures.items())
    found, kept = statics.at(held), statics.robot.muscles.channels_of(name)
    assert found.margin > 0
    assert found.gradient == pytest.approx(0, abs=1e-5)
    assert (held[kept] == pressures[kept]).all()
    assert ((held >= 0) & (held <= 5e5)).all()


def test_holding_finds_the_narrow_window_in_which_a_harmful_muscle_is_barely_taut(example):
    braid = "diameter: 3 mm, braid_angle: 20 deg, max_pressure: 5 bar"
    rubber = f"{{law: schulte, {braid}, force_offset: -4, elastic_linear: 9}}"
    pair = "type: thin, joints: [1, 1], offset: 3 mm, e0: 5 cm, e1: 5 cm"
    pairs = f"pairs=[{{name: off, {pair}}}, {{name: other, {pair}}}]"
    statics, pressures = example("chain.links=[0.06, 0.06]", f"muscle_types.thin={rubber}", pairs)
    holding = holding_pressures(statics, pressures, "off")
    assert holding.answer == "held"
    held = statics.robot.muscles.pressures_with(holding.pressures.items())
    assert 0 < statics.at(held).margin <= holding.bound


def test_no_pressures_balance_a_load_beyond_the_muscles(example):
    holding = holding_pressures(*example("chain.tip_force=[0, 50]"), "tri")
    assert (holding.answer, holding.bound) == ("impossible", None)


@pytest.mark.parametrize("tri", [0.1, 0.3])
def test_the_worst_case_is_the_worst_of_all_corners(example, tri):
    statics, pressures = example("chain.links=[0.06, 0.05, 0.07, 0.06]", tri=tri, mono=0.4)
    worst = worst_case(statics, pressures, spreads=1e4, fraction=0.1)
    # With equal sides the Hessian is a sum over pairs, so each pair's corners can be tabulated alone.
    options = []
    for pair in ("mono1", "mono2", "mono3", "tri"):
        alone = np.isin(range(8), statics.robot.muscles.channels_of(pair))
        hessians = [statics.at(alone * (pressures + error)).hessian for error in (-1e4, 0, 1e4)]
        options.append([scale * hessian for hessian in hessians for scale in (0.9, 1.1)])
    least = np.linalg.eigvalsh([sum(corner) for corner in itertools.product(*options)]).min()
    assert worst.margin == pytest.approx(least)
    assert least - 0.01 < worst.bound <= worst.margin


def test_friction_holds_one_joint_out_to_its_torque_over_its_stiffness(example):
    statics, pressures = example(*ONE_JOINT, "chain.joint_friction=1e-3")
    band, reach = friction_band(statics, pressures, np.ones(1)), 1e-3 / -statics.at(pressures).margin
    assert (*band.lower, *band.upper) == pytest.approx((-reach, reach), rel=1e-3)
    assert friction_band(statics.displaced(np.array([1.1 * reach])), pressures, np.ones(1)) is None
