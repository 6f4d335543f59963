import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bathypod import read_bag

PLATE, SENSOR = Rotation.from_euler("z", 1.0), Rotation.from_euler("x", np.pi)


def xyz(values):
    return dict(zip("xyzw", values, strict=True))


def tilt(bags, name):
    """Of a robot that is rolled by 0.1 and pitched by 0.2, with its IMU upside down under a turned plate."""
    types = bags.types
    frames = [
        types.TransformStamped(
            header=types.Header(frame_id=parent),
            child_frame_id=child,
            transform=types.Transform(rotation=types.Quaternion(**xyz(turn.as_quat()))),
        )
        for parent, child, turn in (("plate", "imu_link", SENSOR), ("base_link", "plate", PLATE))
    ]
    seen = Rotation.from_euler("xyz", [0.1, 0.2, 0.3]) * PLATE * SENSOR
    imu = types.Imu(header=types.Header(frame_id=name), orientation=types.Quaternion(**xyz(seen.as_quat())))
    bag = bags.write("bag", [(0, "/tf_static", types.TFMessage(transforms=frames)), (1, "/imu/data", imu)])
    return read_bag(bag).columns("roll", "pitch", "yaw")[-1]


def test_the_reported_tilt_is_the_roots(bags, caplog):
    assert tilt(bags, "imu_link") == pytest.approx([0.1, 0.2, 0.3])
    assert not caplog.text


def test_a_frame_that_the_bag_does_not_place_is_named(bags, caplog):
    tilt(bags, "xsens")
    assert "'xsens'" in caplog.text
