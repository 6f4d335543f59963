"""What a bag adds to a walk's time, and a report's time and peak memory for a short and a long bag.

The long bag is the short one many times over: `recording.py 60` makes it an hour.
"""

import os
import struct
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from bathypod.devices.signals import Velocity
from bathypod.experiments.walk import walk
from bathypod.messages.topics import CONSTANTS, full_name
from bathypod.recording.bag import Bag
from bathypod.recording.walk_bag import walk_bag
from bathypod.recording.writer import BagWriter
from bathypod.robot.description import load_robot

MINUTE = 60
PEAK_MEMORY = """
import atexit, re, runpy
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
runpy.run_module("bathypod")
"""


def repeat(bag: Bag, folder: Path, count: int) -> None:
    """A header's seconds are the first field of a message that has one."""
    once = {full_name("", topic) for topic in CONSTANTS}
    with closing(BagWriter(folder)) as writer:
        for shift in range(0, count * MINUTE, MINUTE):
            for topic, recorded, data in bag.read(bag.topics.keys() - once if shift else bag.topics):
                if topic.name not in {*once, "/tf", "/cmd_vel"}:
                    data = data[:4] + struct.pack("<i", recorded // 10**9 + shift) + data[8:]
                writer.write(topic.name, topic.type, recorded + shift * 10**9, data)


def report(bag: Path) -> str:
    started = os.times().children_user
    command = [sys.executable, "-c", PEAK_MEMORY, "report", bag, "-o", bag / "report.html"]
    kibibytes = int(subprocess.run(command, capture_output=True, check=True).stdout.split()[-1])
    bag_size, page_size = (next(bag.glob(name)).stat().st_size / 1e6 for name in ("*.mcap", "*.html"))
    seconds = os.times().children_user - started
    return f"bag {bag_size:.0f} MB, page {page_size:.1f} MB, {seconds:.1f} s, peak {kibibytes / 1024:.0f} MiB"


def main(minutes: int) -> None:
    robot, command = load_robot("muscle"), Velocity(0.2)
    walk(robot, command.forward, command.turn, 1.0)
    with TemporaryDirectory() as name:
        started = time.process_time()
        walk(robot, command.forward, command.turn, MINUTE)
        bare, folder = time.process_time() - started, Path(name)
        with walk_bag(robot, command, folder) as observe:
            walk(robot, command.forward, command.turn, MINUTE, observers=[observe])
        print(f"a walk with its bag takes {(time.process_time() - started) / bare - 1:.1f} times as long")
        print("report of 1 minute:", report(folder))
        repeat(Bag(folder), folder / "long", minutes)
        print(f"report of {minutes} minutes:", report(folder / "long"))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5)
