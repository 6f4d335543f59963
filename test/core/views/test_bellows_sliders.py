import pytest
from matplotlib.backend_bases import MouseEvent
from matplotlib.figure import Figure

from bathypod.bellows.solver import solve
from bathypod.views.bellows import BellowsSliders


def test_a_click_on_a_slider_bends_the_actuator(actuator):
    figure = Figure()
    window = BellowsSliders(figure, actuator, [0, 0, 0])
    where = window.sliders["a"].ax.transAxes.transform((0.4, 0.5))
    figure.canvas.callbacks.process(
        "button_press_event", MouseEvent("button_press_event", figure.canvas, *where, 1)
    )
    assert window.shape.bend == pytest.approx(solve(actuator, [6e5, 0, 0]).bend, rel=0.03)
    drawn = [line.get_data_3d()[1][-1] for line in figure.axes[0].lines if line.get_label().startswith("a:")]
    assert drawn == [pytest.approx(1e3 * window.shape.centre_lines[0, -1, 1])]


def test_geometry_changes_the_shape_as_physics_says(actuator):
    window = BellowsSliders(Figure(), actuator, [1e5] * 3)
    stretch = window.shape.extension
    window.sliders["length"].set_val(50)
    window.sliders["area"].set_val(3)
    window.sliders["axial stiffness"].set_val(1.5)
    assert window.shape.extension == pytest.approx(stretch * 2 * 3 / 1.5)


def test_a_design_that_buckles_shows_no_shape(actuator):
    window = BellowsSliders(Figure(), actuator, [0, 0, 0], force=[0, 0, -0.04])
    window.sliders["bending stiffness"].set_val(0.5)
    assert window.shape is None
    assert "unstable" in window.message.get_text()
