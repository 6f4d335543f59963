"""A window in which the actuator follows sliders for its pressures and geometry."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.widgets import Slider

from bathypod.base.errors import ComputationError
from bathypod.base.vectors import ZERO
from bathypod.bellows.actuator import Actuator
from bathypod.bellows.shape import Shape
from bathypod.bellows.solver import Three, solve
from bathypod.views.bellows_shape import COLOURS, MM, draw_shape

_RANGE = 3.0
"""Geometry goes from the file's value over this, to the file's value times this."""


class BellowsSliders:
    """Keep it alive for as long as its figure is shown."""

    def __init__(
        self, figure: Figure, actuator: Actuator, pressures: Three, force: Three = ZERO, moment: Three = ZERO
    ) -> None:
        self._figure, self._actuator, self._load = figure, actuator, (force, moment)
        self._axes: Any = figure.add_axes((0, 0.04, 0.55, 0.88), projection="3d", computed_zorder=False)
        self.message = figure.text(0.6, 0.08, "", color="#d55e00", wrap=True)
        self.shape: Shape | None = None
        self.sliders: dict[str, Slider] = {}

        limits = actuator.min_pressure / 1e3, actuator.max_pressure / 1e3
        for name, pressure, colour in zip("abc", pressures, COLOURS, strict=True):
            self._add(name, "kPa", pressure / 1e3, limits, colour)
        for name, unit, value in (
            ("length", "mm", MM * actuator.length),
            ("offset", "mm", MM * actuator.offset),
            ("area", "x", 1.0),
            ("axial stiffness", "x", 1.0),
            ("bending stiffness", "x", 1.0),
        ):
            self._add(name, unit, value, (value / _RANGE, value * _RANGE), "0.5")
        self._redraw()

    def _add(self, name: str, unit: str, value: float, limits: tuple[float, float], colour: str) -> None:
        track = self._figure.add_axes((0.7, 0.85 - 0.085 * len(self.sliders), 0.2, 0.04))
        self.sliders[name] = Slider(
            track, f"{name}  ", *limits, valinit=value, valfmt=f"%.4g {unit}", color=colour
        )
        self.sliders[name].on_changed(lambda _: self._redraw())

    def _design(self) -> Actuator:
        """A longer bellows has more of the same convolutions, and so is softer."""
        given, value = self._actuator, {name: slider.val for name, slider in self.sliders.items()}
        stretch = value["length"] / MM / given.length
        return replace(
            given,
            length=value["length"] / MM,
            offset=value["offset"] / MM,
            area=given.area * value["area"],
            axial_stiffness=given.axial_stiffness * value["axial stiffness"] / stretch,
            bending_stiffness=given.bending_stiffness * value["bending stiffness"] / stretch,
            twist_stiffness=given.twist_stiffness / stretch,
        )

    def _redraw(self) -> None:
        self._axes.clear()
        try:
            self.shape = solve(
                self._design(), 1e3 * np.array([self.sliders[n].val for n in "abc"]), *self._load
            )
        except ComputationError as error:
            self.shape = None
            self.message.set_text(str(error).capitalize())
        else:
            self.message.set_text("")
            draw_shape(self._axes, self.shape)
        self._figure.canvas.draw_idle()
