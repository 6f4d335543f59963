"""Both bundled robots in many seas: their speed, their odometry, what the reflexes give, and a square in a current."""

import math

import numpy as np
from joblib import Parallel, delayed

import bathypod

NOISE = "sensors={angle_noise: 0.002, rate_noise: 0.02, orientation_noise: 0.005, velocity_noise: 0.02}"
LOG = [NOISE, "sensors.velocity=true"]
BUMPS = [["seabed.roughness=3 cm", f"seabed.seed={seed}"] for seed in range(10)]
SEAS = {
    "flat": ([[]], 0.0),
    "flat, turning at 0.05 rad/s": ([[]], 0.05),
    "flat, with noise": ([[NOISE]], 0.0),
    "soft ground": ([["seabed={k_pz: 1500, k_px: 800, k_dz: 400, k_dx: 300}"]], 0.0),
    "a tempo of 1.5": ([["gait.trot.tempo=1.5"]], 0.0),
    "3 kg of lead": ([["links.base_link.ballast={mass: 3 kg}"]], 0.0),
    "12 degrees up": ([["seabed.slope=12 deg"]], 0.0),
    "15 degrees up": ([["seabed.slope=15 deg"]], 0.0),
    "15 degrees down": ([["seabed.slope=-15 deg"]], 0.0),
    "0.3 m/s against it": ([["water.current=[-0.3, 0, 0]"]], 0.0),
    "0.3 m/s across it": ([["water.current=[0, 0.3, 0]"]], 0.0),
    "0.5 m/s across it": ([["water.current=[0, 0.5, 0]"]], 0.0),
    "up a beach and out of the water": ([["water.depth=1", "seabed.slope=8 deg"]], 0.0),
    "a swell of 1 m and 14 s": ([["water.waves={height: 1 m, period: 14 s, spectrum: regular}"]], 0.0),
    "60 ms of delay": ([["sensors.delay=60 ms"]], 0.0),
    "3 m of 4 mm hose": ([["valves.hose.length=3 m"]], 0.0),
    "3 cm of bumps, ten seeds": (BUMPS, 0.0),
    "the same with no reflexes": ([[*each, "gait.righting=0", "gait.footfall=0"] for each in BUMPS], 0.0),
    "the same with a log, turning": ([LOG + each for each in BUMPS], 0.05),
}


def run(name, overrides, turn):
    """Its speed, its odometry's error over the distance, its worst over the stated deviations, its air and problems."""
    last = {}
    observers = [lambda tick, simulator: last.update(motion=tick.motion, truth=simulator.truth)]
    result = bathypod.walk(bathypod.load_robot(name, overrides), 0.2, turn, observers=observers)
    deviation, height_error = (
        last["motion"].pose_deviation,
        last["motion"].position[2] - last["truth"].body["position"][0, 2],
    )
    score = max(result.odometry_error / deviation[0], abs(height_error) / deviation[2])
    shares = result.odometry_error / abs(result.distance), score
    return result.speed or 0.0, *shares, result.air_per_metre or math.nan, len(result.problems)


def square(name):
    robot = bathypod.load_robot(name, [*LOG, "water.current=[0, 0.2, 0]"])
    result = bathypod.walk(robot, goto=[(4, 0), (4, 4), (0, 4), (0, 0)])
    return f"{name} ends a 4 m square {result.goal_error:.2f} m off, after {result.arrived_at:.0f} s {result.problems}"


def main():
    with Parallel(-1) as parallel:
        for name in ("motor", "muscle"):
            print(
                f"{name} at 0.2 m/s: speed, odometry's error, the same in deviations, L/m, runs with problems"
            )
            for sea, (runs, turn) in SEAS.items():
                speed, error, score, air, problems = np.transpose(
                    parallel(delayed(run)(name, each, turn) for each in runs)
                )
                speeds = f"{speed.min():.3f}" + f" to {speed.max():.3f}" * (len(runs) > 1)
                print(
                    f"  {sea}: {speeds}, {error.max():.1%}, {score.max():.1f}, {air.mean():.1f}, {(problems > 0).sum()}"
                )
        print(*parallel(delayed(square)(name) for name in ("motor", "muscle")), sep="\n")


if __name__ == "__main__":
    main()
