"""The odometry's error over 30 s with and without foot switches, on robots that have no foot forces and no log."""

import numpy as np

import bathypod

NO_FORCES = "sim.faults=[{kind: silent_sensor, sensor: foot_forces}]"
NOISE = "sensors={angle_noise: 0.002, rate_noise: 0.02, orientation_noise: 0.005}"
SEAS = {
    "flat": [[]],
    "flat, with noise and 20 ms of delay": [[NOISE, "sensors.delay=20 ms"]],
    "soft ground": [["seabed={k_pz: 1500, k_px: 800, k_dz: 400, k_dx: 300}"]],
    "fairly soft ground": [["seabed={k_pz: 3000, k_px: 1500}"]],
    "12 degrees up": [["seabed.slope=12 deg"]],
    "15 degrees down": [["seabed.slope=-15 deg"]],
    "0.3 m/s across it": [["water.current=[0, 0.3, 0]"]],
    "0.3 m/s against it": [["water.current=[-0.3, 0, 0]"]],
    "the gait walk": [["gait.name=walk"]],
    "5 cm of bumps, three seeds": [["seabed.roughness=5 cm", f"seabed.seed={seed}"] for seed in (3, 4, 5)],
}


def error(name, overrides, has_switches):
    """Returns the error as a share of the distance, and whether a switch was set aside."""
    robot = bathypod.load_robot(name, [*overrides, NO_FORCES, f"sensors.foot_switches={has_switches}"])
    result = bathypod.walk(robot, 0.2)
    return result.odometry_error / abs(result.distance), any("switch" in each for each in result.problems)


def main():
    for name in ("motor", "muscle"):
        print(f"{name} at 0.2 m/s: without switches, with them, and runs in which one was set aside")
        errors = []
        for sea, runs in SEAS.items():
            without, fitted = (np.array([error(name, each, has) for each in runs]) for has in (False, True))
            errors.append((without[:, 0].mean(), fitted[:, 0].mean()))
            print(f"  {sea}: {errors[-1][0]:.1%}, {errors[-1][1]:.1%}, {fitted[:, 1].sum():.0f}", flush=True)
        print("  mean: {:.1%}, {:.1%}".format(*np.mean(errors, axis=0)))
        print("  worst: {:.1%}, {:.1%}".format(*np.max(errors, axis=0)))


if __name__ == "__main__":
    main()
