"""`record:=DIR`."""

import os
from pathlib import Path

from launch.actions import DeclareLaunchArgument
from launch_ros.actions import Node

from bathypod_bringup.system import System, verbatim


def record_argument() -> DeclareLaunchArgument:
    return DeclareLaunchArgument(
        "record", default_value="", description="A new folder in which to record a bag."
    )


def recorder(system: System, lockstep: bool) -> list[Node]:
    """A folder that will not do stops the launch before anything has started."""
    if not (given := system.text("record")):
        return []
    folder = Path(given).expanduser().resolve()
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise RuntimeError(f"record:={given} exists; choose another folder")
    parent = next(path for path in folder.parents if path.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise RuntimeError(f"record:={given} cannot be made in {parent}")
    stamped = system.flag("enable_stamped_cmd_vel")
    return [
        system.node(
            "recorder", lockstep=lockstep, enable_stamped_cmd_vel=stamped, **verbatim({"folder": str(folder)})
        )
    ]
