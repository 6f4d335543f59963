"""What a second core gains in `bathypod sweep`, and whether its memory grows with the runs.

It times the whole command, start-up and plots included. The gain is in wall time, so it needs two idle cores.
"""

import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

TARGET = 1.8


@dataclass(frozen=True)
class Usage:
    wall: float
    cpu: float
    memory: float
    """The peak of all its processes together, in MB."""


def sweep(runs: int, duration: float, jobs: int) -> Usage:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.yaml").write_text(
            f"robot: motor\nduration: {duration}\ngrid:\n"
            f"  seabed.k_pz: {{start: 2000, stop: 20000, count: {runs // 20}}}\n"
            "  seabed.k_dz: {start: 1000, stop: 10000, count: 20}\n"
        )
        command = [sys.executable, "-m", "bathypod", "sweep", "study.yaml", "--jobs", str(jobs)]
        started, cpu, memory = time.perf_counter(), {}, 0
        process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            try:
                family = [process, *process.children()]
                memory = max(memory, sum(member.memory_info().rss for member in family))
                cpu |= {member.pid: sum(member.cpu_times()[:2]) for member in family}
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.1)
        if process.returncode:
            raise SystemExit(f"the sweep exited with {process.returncode}")
        return Usage(time.perf_counter() - started, sum(cpu.values()), memory / 1e6)


def main() -> None:
    sweep(40, 0.1, jobs=1)  # Compiles the kernels.
    one, two = (sweep(400, 60, jobs) for jobs in (1, 2))
    for name, usage in (("one worker", one), ("two workers", two)):
        print(f"400 walks of 60 s, {name}: {usage.wall:.1f} s, using {usage.cpu:.1f} s of CPU time")
    print(f"two are {one.wall / two.wall:.2f} times as fast as one (target {TARGET})")
    for runs in (200, 4000):
        print(f"{runs} short walks, two workers: {sweep(runs, 0.1, jobs=2).memory:.0f} MB at the peak")


if __name__ == "__main__":
    main()
