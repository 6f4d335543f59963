"""Starts the marker node, and RViz with the shipped layout fitted to the robot."""

import atexit
import tempfile
from pathlib import Path
from typing import Any

import yaml
from ament_index_python.packages import get_package_share_path
from launch import Action

from bathypod_bringup.system import System


def view(system: System, sim_time: bool = False, live: bool = False, seabed: bool = True) -> list[Action]:
    """With `sim_time`, RViz follows the namespace's `clock`, and so resets when that jumps back.

    The marker node always runs, so that an RViz can join later or from another machine.
    """
    markers = system.node("markers", live=live, has_seabed=seabed, use_sim_time=False)
    if not system.flag("rviz"):
        return [markers]
    folder = tempfile.TemporaryDirectory(prefix="bathypod-")
    atexit.register(folder.cleanup)
    file = Path(folder.name, "bathypod.rviz")
    file.write_text(yaml.safe_dump(fitted_layout(system.frame_prefix, **system.camera), sort_keys=False))
    options = {"arguments": ["-d", str(file)], "remappings": [("/clock", "clock")]}
    return [markers, system.ros_node("rviz2", "rviz2", {"use_sim_time": sim_time}, **options)]


def fitted_layout(prefix: str, frame: str, centre: list[float], size: float) -> dict[str, Any]:
    """The camera follows `frame`, and takes in a robot of this size about this centre."""
    shipped = get_package_share_path("bathypod_bringup") / "config" / "bathypod.rviz"
    layout = yaml.safe_load(shipped.read_text())
    manager = layout["Visualization Manager"]
    manager["Global Options"]["Fixed Frame"] = prefix + manager["Global Options"]["Fixed Frame"]
    displays = {display["Name"]: display for display in manager["Displays"]}
    displays["Robot"]["TF Prefix"] = prefix.rstrip("/")
    displays["Frames"]["Marker Scale"] = size / 4
    arrow = {"Shaft Length": 0.25, "Shaft Radius": 0.012, "Head Length": 0.08, "Head Radius": 0.03}
    displays["Goal"] |= {key: share * size for key, share in arrow.items()}
    manager["Views"]["Current"] |= {
        "Target Frame": prefix + frame,
        "Focal Point": dict(zip("XYZ", centre, strict=True)),
        "Distance": 1.4 * size,
        "Near Clip Distance": size / 100,
    }
    return layout
