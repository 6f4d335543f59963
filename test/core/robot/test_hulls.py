"""Overlap, weighed links and ballast."""

import math

import numpy as np
import pytest

from bathypod.base.errors import InputError
from bathypod.experiments.drop import drop
from bathypod.robot.hulls import buoyancy_centres

CUBE, BALL, ROD = 'box size="0.2 0.2 0.2"', 'sphere radius="0.1"', 'cylinder radius="0.1" length="0.6"'
BALL_VOLUME = 4 / 3 * math.pi * 0.001


def centre(robot):
    return np.average(buoyancy_centres(robot.hulls), axis=0, weights=robot.hulls["displacement"])


@pytest.mark.parametrize(
    ("links", "volume", "middle"),
    [
        ([(CUBE,), (CUBE, "0.07 0 0")], 0.27 * 0.04, (0.035, 0, 0)),
        ([(CUBE,), (CUBE,), (BALL,)], 0.008, (0, 0, 0)),
        ([(CUBE,), (CUBE, "0 0 0", f"0 0 {math.pi / 4}")], 0.008 * (4 - 2 * math.sqrt(2)), (0, 0, 0)),
        ([(BALL,), (BALL, "0 0.1 0")], 2 * BALL_VOLUME - 5 / 12 * math.pi * 0.001, (0, 0.05, 0)),  # A lens.
        (
            [(ROD,), (ROD, "0 0 0", f"{math.pi / 2} 0 0")],
            0.012 * math.pi - 0.016 / 3,
            (0, 0, 0),
        ),  # Steinmetz.
    ],
)
def test_shared_space_displaces_once(assembly, links, volume, middle):
    robot = assembly(*links)
    assert robot.volume == pytest.approx(volume, rel=5e-4)
    assert centre(robot) == pytest.approx(middle, abs=1e-4)


def test_shapes_that_only_touch_are_exact(assembly):
    robot = assembly((CUBE,), (CUBE, "0.2 0 0"), (BALL, "0 0.2 0", "1 2 3"))
    assert robot.volume == pytest.approx(0.016 + BALL_VOLUME, rel=1e-14)


def test_a_hidden_shape_adds_no_drag_or_added_mass(assembly):
    alone, stuffed = assembly((CUBE,)), assembly(('sphere radius="0.09"',), (CUBE,))
    for key in ("drag", "added_mass", "added_inertia"):
        assert stuffed.hulls[key].sum(axis=0) == pytest.approx(alone.hulls[key][0])


def test_overlapping_boxes_float_at_the_draught_of_one_box(assembly):
    slab = 'box size="0.3 0.3 0.04"'
    robot = assembly((slab,), (slab, "0 0 -0.02"), overrides=["water.depth=2"])
    height = 2 + 0.04 - 2 / (1025 * 0.09)
    afloat = drop(robot, height, duration=1)
    assert afloat.position[2] == pytest.approx(height, abs=5e-5)
    assert abs(afloat.initial_acceleration[2]) < 0.005


def test_a_weighed_link_has_its_weights_and_hides_nothing_from_the_water(assembly):
    weighed = ["links.a={dry_mass: 3 kg, wet_weight: 2000 g, weighed_in: 1000}", "water.density=1000"]
    frame, with_housing = assembly((CUBE,), overrides=weighed), assembly((CUBE,), (BALL,), overrides=weighed)
    assert (frame.mass, frame.volume, frame.wet_weight) == pytest.approx((3, 0.001, 2 * 9.81))
    assert np.diag(frame.skeleton.bodies["inertia"][0]) == pytest.approx([0.03] * 3)
    assert with_housing.volume == pytest.approx(0.001 + BALL_VOLUME)


@pytest.mark.parametrize(("height", "displaced"), [(-0.04, 0), (-0.3, 9 / 11340)])
def test_ballast_weighs_where_it_is_and_displaces_only_outside(assembly, height, displaced):
    robot = assembly((CUBE,), overrides=[f"links.a.ballast={{mass: 9 kg, at: [0, 0, {height}]}}"])
    assert (robot.mass, robot.volume) == pytest.approx((10, 0.008 + displaced))
    assert robot.skeleton.bodies["centre"][0] == pytest.approx((0, 0, 0.9 * height))


@pytest.mark.parametrize(
    ("link", "message"),
    [
        ("{wet_weight: 2 N}", "links.a.dry_mass: is missing"),
        ("{dry_mass: 1, wet_weight: 2 N}", "links.a.weighed_in: is missing"),
        ("{dry_mass: 1, wet_weight: 12 N, weighed_in: 1000}", "more than it weighs dry"),
        ("{dry_mass: 1, wet_weight: 2 N, volume: 1 L}", "only one of them"),
    ],
)
def test_weighings_that_cannot_be_used_are_refused(assembly, link, message):
    with pytest.raises(InputError, match=message):
        assembly((CUBE,), overrides=[f"links.a={link}"])
