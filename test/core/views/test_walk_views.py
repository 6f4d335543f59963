import numpy as np
import pytest
from PIL import Image

from bathypod.experiments.drop import drop
from bathypod.experiments.walk import walk
from bathypod.loop import logs
from bathypod.loop.logs import Trace
from bathypod.robot.description import load_robot
from bathypod.views.walk_animation import save_animation
from bathypod.views.walk_plots import muscles_figure

MUSCLE = load_robot("muscle")


def test_the_plot_keeps_the_least_margin_of_a_run_that_is_thinned(monkeypatch):
    monkeypatch.setattr(logs, "_MAX_SAMPLES", 10)
    trace = Trace()
    result = walk(MUSCLE, 0.2, duration=6.0, readers=[trace])
    assert len(trace.whole["time"]) <= 10
    pressures, margins = muscles_figure(MUSCLE, trace.recent, trace.whole).axes[:2]
    assert np.nanmin(margins.lines[0].get_ydata()) == pytest.approx(result.min_margins["lf_leg"], rel=1e-3)
    names = [text.get_text() for text in pressures.get_legend().get_texts()]
    assert names == [name for name in MUSCLE.muscles.names if name.startswith("lf_")]
    assert 1 < max(line.get_ydata().max() for line in pressures.lines) <= 6


def test_the_animation_colours_muscles_and_bellows_by_pressure(tmp_path):
    series = drop(MUSCLE, height=0.5, duration=0.01, series=True).series.at(slice(1))

    def red_pixels(muscles, bellows):
        series.group("pressure")[:] = np.r_[np.full(len(MUSCLE.muscles.names), muscles), np.full(3, bellows)]
        save_animation(MUSCLE, series, tmp_path / "walk.gif")
        red, green, _ = np.array(Image.open(tmp_path / "walk.gif").convert("RGB"), int).T
        return np.count_nonzero(red > 2 * green + 30)

    vented = red_pixels(0.0, 0.0)
    assert red_pixels(6e5, 0.0) > vented + 2000
    assert red_pixels(0.0, 6e5) > vented + 50
