"""Cloned under src/ of a user's own workspace, and built with `colcon build`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ament_index_python.packages import get_package_share_path
from sensor_msgs.msg import JointState

ROOT = Path(__file__).parents[2]


@pytest.fixture
def clone(tmp_path):
    skipped = shutil.ignore_patterns(".*", "build", "install", "log", "runs", "docs", "test", "__pycache__")
    return shutil.copytree(ROOT, tmp_path / "workspace/src/bathypod", symlinks=True, ignore=skipped)


def in_workspace(clone, command):
    """As from a new terminal, in which only ROS itself is sourced."""
    kept = [f"{key}={value}" for key, value in os.environ.items() if key.startswith(("ROS_", "HOME", "RMW_"))]
    script = f'cd "$0" && source /opt/ros/{os.environ["ROS_DISTRO"]}/setup.bash && {command}'
    return ["env", "-i", *kept, "PATH=/usr/local/bin:/usr/bin:/bin", "bash", "-c", script, clone.parents[1]]


def colcon(clone, environment="", options=""):
    program = shutil.which("colcon", path="/usr/bin") or Path(sys.prefix, "bin/colcon")
    command = in_workspace(clone, f"{environment} {program} build {options}")
    return subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)


def test_the_launch_works_after_a_build_with_symlinks(ros, clone):
    (clone / ".venv").symlink_to(sys.prefix)  # What the build would download.
    os.utime(clone / "pyproject.toml", (0, 0))  # So that make never installs the clone in that.
    stranger = clone.parents[1] / "python3"  # As pyenv's, it lacks ROS's packages.
    stranger.write_text("#!/bin/sh\nexit 1\n")
    stranger.chmod(0o755)
    # The messages take long to compile. They choose their Python as they are configured, so the tests' own will do.
    messages = f"source {get_package_share_path('bathypod_msgs')}/package.bash &&"
    for start, options in (
        (
            "",
            "--packages-select bathypod_msgs --cmake-target help --build-base msgs --install-base msgs/install",
        ),
        (messages, "--symlink-install --packages-ignore bathypod_msgs"),
    ):
        built = colcon(clone, f"{start} PATH={stranger.parent}:$PATH", options)
        assert built.returncode == 0, built.stdout + built.stderr
    launch = f"{messages} source install/setup.bash && exec ros2 launch bathypod_bringup sim.launch.py robot:=motor"
    ros.start(*in_workspace(clone, launch))
    commands = ros.listen(JointState, "joint_commands")
    ros.spin_until(lambda: len(commands) > 50)


def test_a_build_that_cannot_download_stops_with_the_command_to_type(clone):
    built = colcon(clone, "PIP_NO_INDEX=1", "--packages-select bathypod")
    assert built.returncode != 0
    assert f"make -C '{clone}' venv" in built.stderr
