"""ROS's message classes under their short names, for the functions of `bathypod.recording` to fill."""

from importlib import import_module
from types import SimpleNamespace

_PACKAGES = (
    "bathypod_msgs",
    "builtin_interfaces",
    "diagnostic_msgs",
    "geometry_msgs",
    "nav_msgs",
    "sensor_msgs",
    "std_msgs",
    "tf2_msgs",
)

KINDS = SimpleNamespace(
    **{
        name: kind
        for package in _PACKAGES
        for name, kind in vars(import_module(f"{package}.msg")).items()
        if isinstance(kind, type)
    }
)
