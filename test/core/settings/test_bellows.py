import math
from dataclasses import replace
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from bathypod.base.errors import InputError
from bathypod.bellows.actuator import Actuator
from bathypod.bellows.solver import solve
from bathypod.settings.model import load_settings, settings_from


def test_a_whole_bellows_stiffnesses_describe_the_same_actuator(actuator):
    section = {
        "length": "25 mm",
        "sections": 100,
        "stiffness_per": "bellows",
        "axial_stiffness": ["0.21145 N/mm", "211.45", "211.45 N/m"],
        "bending_stiffness": "0.048055 N*mm/rad",
        "area": "2.0106 mm^2",
        "offset": "5 mm",
        "max_pressure": "15 bar",
    }
    whole = Actuator.from_settings(settings_from({"bellows": section}, Path("whole.yaml")).bellows)
    assert_allclose(solve(whole, [3e5, 1e5, 0]).position, solve(actuator, [3e5, 1e5, 0]).position, atol=1e-8)


@pytest.mark.parametrize("convolutions", [1, 5, 20, 100])
def test_by_default_any_number_of_convolutions_is_within_one_percent_of_a_smooth_bellows(convolutions):
    """The paper's actuator, cut up differently. The limit is by Richardson's extrapolation."""
    section = {
        "convolutions": convolutions,
        "pitch": 0.025 / convolutions,
        "axial_stiffness": 211.45 * convolutions,
        "bending_stiffness": 4.8055e-5 * convolutions,
        "area": "2.0106 mm2",
        "offset": "5 mm",
        "max_pressure": "1.5 MPa",
    }
    usual = Actuator.from_settings(settings_from({"bellows": section}, Path("few.yaml")).bellows)
    for pressures in ([4e5, 0, 0], [2e4, 0, 0], [1e5, 1.2e6, 0]):
        coarse, fine = (solve(replace(usual, sections=count), pressures).position for count in (1000, 2000))
        limit = 2 * fine - coarse
        assert math.dist(solve(usual, pressures).position, limit) < 0.01 * math.hypot(*limit[:2])
    assert_allclose(1e3 * solve(usual, [2e5, 0, 0]).heights, [26.60, 24.75, 24.75], atol=0.02)  # Table 2.


def test_the_mount_says_where_down_is():
    rpy = [0.3, 1.1, -2]
    mounted = Actuator.from_settings(load_settings("bellows", [f"bellows.mount.rpy={rpy}"]).bellows)
    assert_allclose(Rotation.from_euler("xyz", rpy).apply(mounted.down), [0, 0, -1], atol=1e-15)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("axial_stiffness=[1 N/mm, 2 N/mm]", "axial_stiffness: give one value, or three"),
        ("axial_stiffness=-3 N/mm", "axial_stiffness: should be greater than 0"),
        ("twist_stiffness=3 N/mm", "twist_stiffness: 'N/mm' has the wrong dimension"),
        ("pitch=0.25", "pitch: makes the bellows 25 m long"),
        ("area=2.01", "area: .* would overlap"),
        ("length=25 mm", "length: .* either length or pitch"),
        ("pitch=", "pitch: is missing"),
        ("convolutions=", "convolutions: is missing"),
        ("sections=1000000", "sections: should be less than or equal to 10000"),
        ("max_pressure=1.5", "max_pressure: .* forgotten unit"),
        ("estimator.timeot=1", "did you mean 'timeout'"),
    ],
)
def test_a_bad_value_is_blamed_on_its_key(override, message):
    with pytest.raises(InputError, match=message):
        load_settings("bellows", [f"bellows.{override}"])
