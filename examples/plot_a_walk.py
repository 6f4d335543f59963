"""Walk the muscle robot round a bend, and plot its path and one muscle's work loop in `walk.pdf`."""

from matplotlib import rcParams
from matplotlib.figure import Figure

import bathypod

robot = bathypod.load_robot("muscle", ["water.depth=30"])
result = bathypod.walk(robot, speed=0.15, turn=0.05, duration=20, series=True)
print(f"{result.speed:.3f} m/s on {result.air_per_metre:.1f} normal litres a metre", *result.problems)

series, muscle = result.series, "lf_knee_extensor"
steady = series.at(series["time"] > 10)
figure = Figure(figsize=(9, 3.5), layout="constrained")
path, work = figure.subplots(1, 2)
path.plot(series["x"], series["y"])
path.set(title="Path", xlabel="x (m)", ylabel="y (m)", aspect="equal")
work.plot(1e3 * steady[f"muscle_length.{muscle}"], steady[f"muscle_force.{muscle}"])
work.set(title=muscle, xlabel="length (mm)", ylabel="force (N)")
rcParams["pdf.fonttype"] = 42  # TrueType, as journals ask.
figure.savefig("walk.pdf")
