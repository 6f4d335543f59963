"""The CPU that robot.launch.py's nodes take while `muscle` walks: `nodes.py [ANOTHER BUILT CHECKOUT]`.

It needs ROS 2, sourced, and `make ros`. The simulator stands in for the hardware, and is not counted.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

SECONDS = 20
WALK = "ros2 topic pub -r 10 hardware/cmd_vel geometry_msgs/Twist '{linear: {x: 0.2}}'"


def start(checkout: Path, command: str) -> subprocess.Popen[bytes]:
    script = f"source install/setup.bash && exec {command}"
    return subprocess.Popen(["bash", "-c", script], cwd=checkout, stdout=subprocess.DEVNULL, process_group=0)


def ask(checkout: Path, command: str) -> str:
    script = f"source install/setup.bash && timeout 120 {command}"
    return subprocess.run(
        ["bash", "-c", script], cwd=checkout, capture_output=True, text=True, check=True
    ).stdout


def arm(checkout: Path, programs: list[subprocess.Popen[bytes]]) -> None:
    """As soon as the gate accepts. It returns when the robot has had time to stand up."""
    while "success=True" not in ask(checkout, "ros2 service call hardware/arm std_srvs/Trigger"):
        assert all(program.poll() is None for program in programs)
    time.sleep(5)


def end(programs: list[subprocess.Popen[bytes]]) -> None:
    for program in programs:
        with suppress(ProcessLookupError):
            os.killpg(program.pid, signal.SIGKILL)
        program.wait()


def shares_of_a_core(checkout: Path) -> dict[str, float]:
    programs = [
        start(checkout, "ros2 launch bathypod_bringup robot.launch.py robot:=muscle"),
        start(checkout, "ros2 run bathypod_nodes simulator --ros-args -r __ns:=/hardware"),
    ]
    state = "ros2 topic echo --no-daemon --once hardware/safety/state bathypod_msgs/SafetyState"
    try:
        arm(checkout, programs)
        programs.append(start(checkout, WALK))
        time.sleep(5)
        nodes = psutil.Process(programs[0].pid).children()
        before = [sum(node.cpu_times()[:2]) for node in nodes]
        time.sleep(SECONDS)
        used = [sum(node.cpu_times()[:2]) - then for node, then in zip(nodes, before, strict=True)]
        assert "state: active" in (answer := ask(checkout, state)), answer
        names = [Path(next(word for word in node.cmdline() if "/lib/" in word)).name for node in nodes]
        return {name: seconds / SECONDS for name, seconds in zip(names, used, strict=True)}
    finally:
        end(programs)


def main() -> None:
    if "ROS_DISTRO" not in os.environ:
        print("The nodes were not measured, because ROS 2 is not sourced.")
        return
    totals = []
    for domain, checkout in enumerate([Path(__file__).parents[1], *map(Path, sys.argv[1:])], 90):
        os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=str(domain))
        shares = shares_of_a_core(checkout)
        totals.append(sum(shares.values()))
        print(
            f"{checkout}: {totals[-1]:.0%} of a core",
            *(f"  {name}: {share:.1%}" for name, share in shares.items()),
            sep="\n",
        )
    if totals[1:]:
        print(f"this checkout takes {totals[0] / totals[1]:.2f} times as much")


if __name__ == "__main__":
    main()
