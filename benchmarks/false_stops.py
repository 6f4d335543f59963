"""Whether the gate stops a sound robot: `false_stops.py [LAUNCHES]`, of which there are 3 by default.

Each launch rehearses `muscle` at the default settings. It is armed, walked for a minute and ended with Ctrl-C,
by the commands that a user would type. It needs ROS 2, sourced, and `make ros`.
"""

import os
import re
import signal
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from nodes import WALK, arm, ask, end, start

CHECKOUT, SECONDS = Path(__file__).parents[1], 60


def rehearse(log: Path) -> tuple[str | None, float, int]:
    """The cause of its first stop, the metres that it walked, and the launch's exit code."""
    launch = f"ros2 launch bathypod_bringup robot.launch.py robot:=muscle rehearse:=true > {log} 2>&1"
    programs = [start(CHECKOUT, launch)]
    try:
        arm(CHECKOUT, programs)
        programs.append(start(CHECKOUT, WALK))
        time.sleep(SECONDS)
        place = "--field pose.pose.position.x hardware/odom/truth nav_msgs/Odometry"
        metres = re.search(
            r"^-?\d\S*$", ask(CHECKOUT, f"ros2 topic echo --no-daemon --once {place}"), re.MULTILINE
        )
        os.killpg(programs[0].pid, signal.SIGINT)
        code = programs[0].wait(60)
    finally:
        end(programs)
    stop = re.search(r"\]: holding: (.*)", log.read_text())
    return stop and stop[1], float(metres[0]), code


def main() -> None:
    if "ROS_DISTRO" not in os.environ:
        print("False stops were not counted, because ROS 2 is not sourced.")
        return
    launches, failures = int(sys.argv[1]) if sys.argv[1:] else 3, 0
    for launch in range(launches):
        with TemporaryDirectory() as home:
            os.environ.update(
                ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=str(92 + launch % 5), ROS_HOME=home
            )
            stop, metres, code = rehearse(Path(home, "launch.log"))
        failures += bool(stop or code)
        print(f"{launch + 1}: {metres:.1f} m, exit code {code}, {stop or 'no stop'}", flush=True)
    print(f"{failures} of {launches} launches had a false stop, or did not end at rest")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
