"""ROS's message classes under their short names, for the functions of `bathypod.recording` to fill."""

from importlib import import_module
from typing import Any

_PACKAGES = (
    "builtin_interfaces",
    "std_msgs",
    "geometry_msgs",
    "sensor_msgs",
    "bathypod_msgs",
    "diagnostic_msgs",
    "tf2_msgs",
    "nav_msgs",
)


class RosKinds:
    def __getattr__(self, name: str) -> Any:
        for package in _PACKAGES:
            if kind := getattr(import_module(f"{package}.msg"), name, None):
                setattr(self, name, kind)
                return kind
        raise AttributeError(name)


KINDS = RosKinds()
