from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from bathypod.bellows.actuator import Actuator
from bathypod.bellows.solver import solve
from bathypod.errors import InputError
from bathypod.settings.model import load_settings, settings_from


def test_a_whole_bellows_stiffnesses_describe_the_same_actuator(actuator):
    section = {
        "length": "25 mm",
        "stiffness_per": "bellows",
        "axial_stiffness": ["0.21145 N/mm", "211.45", "211.45 N/m"],
        "bending_stiffness": "0.048055 N*mm/rad",
        "area": "2.0106 mm^2",
        "offset": "5 mm",
        "max_pressure": "15 bar",
    }
    whole = Actuator.from_settings(settings_from({"bellows": section}, Path("whole.yaml")).bellows)
    assert_allclose(solve(whole, [3e5, 1e5, 0]).position, solve(actuator, [3e5, 1e5, 0]).position, atol=1e-8)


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
