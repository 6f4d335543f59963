"""What waves, a height map and a tether cost, over a walk in still water. Times are CPU time, the best of three.

Run it with OPENBLAS_NUM_THREADS=1.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import bathypod
from bathypod.settings.survey.grid import Survey
from bathypod.settings.survey.rasters import write_geotiff

TARGET = 2.5
WAVES = "water.waves={height: 0.4, period: 6, spectrum: jonswap}"
TETHER = "tether={length: 30, diameter: 0.014, wet_weight: 0.2, anchor: [-10, 0]}"


def site(folder, cells):
    along = 0.25 * (np.arange(cells) - cells // 2)
    heights = 0.1 * np.sin(along / 2) * np.cos(along / 3)[:, None]
    path = Path(folder, f"{cells}.tif")
    path.write_bytes(write_geotiff(Survey(heights, (along[0], along[0]), (0.25, 0.25))))
    return f"seabed.height_map={{file: {path}, values: height}}"


def cost(name, overrides):
    robot, times = bathypod.load_robot(name, overrides), []
    for _ in range(3):
        start = time.process_time()
        result = bathypod.walk(robot, 0.2, duration=60)
        times.append((time.process_time() - start) / result.duration)
    return min(times)


def main():
    with TemporaryDirectory() as folder:
        small, large = site(folder, 128), site(folder, 4096)
        seas = {
            "a map of 128 x 128": [small],
            "a map of 4096 x 4096": [large],
            "an irregular sea": [WAVES],
            "a tether of 30 m": [TETHER],
            f"all three (at most {TARGET} for muscle)": [large, WAVES, TETHER],
        }
        for name in ("muscle", "motor"):
            still = cost(name, [])
            print(f"{name} in still water: {1 / still:.0f} x real time")
            for label, overrides in seas.items():
                print(f"  {label}: {cost(name, overrides) / still:.2f} times the cost")


if __name__ == "__main__":
    main()
