"""Falls, tilt and the start pose come from the seabed under the feet, and not from what lies beside or between them."""

import math

import numpy as np
import pytest

from bathypod import Simulator, load_robot, walk

X, Y = np.meshgrid(np.arange(-1.5, 4, 0.05), np.arange(1.5, -1.5, -0.05))
MOTOR = load_robot("motor")


def on(folder, heights):
    header = f"ncols {X.shape[1]}\nnrows {len(X)}\nxllcenter {X.min()}\nyllcenter {Y.min()}\ncellsize 0.05"
    np.savetxt(folder / "a.asc", heights, "%.4f", header=header, comments="")
    return load_robot("motor", [f"seabed.height_map={{file: {folder / 'a.asc'}, values: height}}"])


@pytest.fixture(scope="module")
def on_the_flat():
    return walk(MOTOR, 0.2, duration=12)


@pytest.mark.parametrize(
    "heights",
    [
        0.5 * ((abs(Y) < 0.03) & (abs(X - 1.2) < 0.3)),
        2.0 * (Y > 0.52),
        -1.0 * (Y < -0.52),
        -1.0 * (abs(Y) < 0.03),
    ],
    ids=["a ridge between its legs", "a quay beside it", "a ledge beside it", "a crack between its legs"],
)
def test_ground_that_it_never_touches_changes_nothing(tmp_path, on_the_flat, heights):
    result = walk(on(tmp_path, heights), 0.2, duration=12)
    assert not result.fell
    assert (result.tilt, result.distance) == pytest.approx((on_the_flat.tilt, on_the_flat.distance), rel=1e-3)


def test_tilt_follows_the_seabed_onto_a_ramp(tmp_path):
    result = walk(on(tmp_path, 0.25 * np.maximum(X - 0.6, 0)), 0.2, duration=14, series=True)
    assert result.series["pitch"][-1] == pytest.approx(-math.atan(0.25), abs=0.06)
    assert (result.fell, result.tilt < 0.12) == (False, True)


def test_walking_off_a_ledge_is_a_fall(tmp_path):
    assert walk(on(tmp_path, -2.0 * (X > 0.8)), 0.2, duration=12).fell


def test_it_starts_on_the_feet_that_have_ground_under_them(tmp_path):
    flat = Simulator(MOTOR)
    over_a_hole = Simulator(on(tmp_path, 0.1 * Y - 1.0 * ((X > 0.1) & (Y < -0.1))))
    assert over_a_hole.root.rpy == pytest.approx([math.atan(0.1), 0, 0], abs=1e-3)
    assert over_a_hole.root.position[2] == pytest.approx(flat.root.position[2] * math.hypot(1, 0.1), abs=1e-3)
