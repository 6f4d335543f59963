"""Draw Yang et al.'s Figs. 5, 10 and 11 in `yang.png`, with their own gait, ground and fastest settings."""

from matplotlib.figure import Figure

import bathypod

result = bathypod.walk("yang", duration=20, series=True)
print(f"{result.speed:.3f} m/s", *result.problems)

robot, series = bathypod.load_robot("yang"), result.series
figure = Figure(figsize=(8, 7), layout="constrained")
hips, ahead, height = figure.subplots(3)
early = series.at(series["time"] < 6)
for leg, style in {"lf": "-", "rh": "--", "rf": "-", "lh": "--"}.items():
    swing = early[f"target.{leg}_hip"] - robot.settings.stand[f"{leg}_hip"]
    hips.plot(early["time"], swing, style, label=leg)
hips.set(title="Fig. 5: the hips' targets, from the standing pose", ylabel="angle (rad)")
hips.legend(loc="upper left", bbox_to_anchor=(1, 1))
ahead.plot(series["time"], series["x"])
ahead.set(title="Fig. 10: the body's advance", ylabel="x (m)")
height.plot(series["time"], series["z"])
height.set(title="Fig. 11: the body's height", xlabel="time (s)", ylabel="z (m)")
figure.savefig("yang.png")
