"""One immutable description of a robot, and its kinematics."""

from importlib.util import find_spec
from pathlib import Path

from bathypod.base.errors import ComputationError


def check_pinocchio() -> None:
    """Stops before a ROS-installed Pinocchio, built for NumPy 1, shadows pip's and crashes the process."""
    spec = find_spec("pinocchio")
    folder = Path(spec.origin).parent if spec and spec.origin else None
    if folder and any((prefix / "local_setup.sh").is_file() for prefix in folder.parents[:4]):
        raise ComputationError(
            f"ROS's own Pinocchio ({folder}) hides the one that pip installed, and crashes with NumPy 2. "
            "Remove it (apt remove ros-$ROS_DISTRO-pinocchio ros-$ROS_DISTRO-eigenpy), "
            "or run `bathypod` in a shell where ROS is not sourced."
        )


check_pinocchio()
