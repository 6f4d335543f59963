"""A drawing sheet of lines, circles and texts, which is saved alike as DXF and as a page of a PDF.

Dimensions are lines and texts too, since LibreCAD leaves out DXF's own ordinate dimensions.
"""

import re
from collections import defaultdict
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from bathypod.base.files import whole_file
from bathypod.base.records import Array
from bathypod.views.cad.labels import CAP_HEIGHT, FONT
from bathypod.views.figure import Figure

A3 = np.array([420.0, 297.0])
TEXT = 2.2
"""The height of a capital."""

Layer = Literal["OUTLINE", "HOLES", "PLATES", "HIDDEN", "CENTRES", "NOTES", "DIMENSIONS"]
_PENS: dict[Layer, tuple[float, tuple[float, ...]]] = {
    "OUTLINE": (0.35, ()),
    "HOLES": (0.35, ()),
    "PLATES": (0.09, ()),
    "HIDDEN": (0.18, (1.2, 0.6)),
    "CENTRES": (0.13, (4, 0.7, 0.7, 0.7)),
    "NOTES": (0.18, ()),
    "DIMENSIONS": (0.13, ()),
}
"""The width of each layer's lines, and their dashes and gaps."""
_LINETYPES = {"HIDDEN": "DASHEDTINY", "CENTRES": "CENTERTINY"}
"""LibreCAD goes by these names, and other programs by the dashes."""
_POINTS = 72 / 25.4
_TURN = np.linspace(0, 2 * np.pi, 49)
RING = np.c_[np.cos(_TURN), np.sin(_TURN)]

Align = Literal["left", "center", "right"]


class Text(NamedTuple):
    text: str
    at: Array
    align: Align = "left"
    height: float = TEXT
    angle: float = 0.0
    layer: Layer = "NOTES"


class Sheet:
    """An A3 sheet, in mm of paper, whose views are drawn to `scale`."""

    def __init__(self, scale: float) -> None:
        self.scale = scale
        self.lines: dict[Layer, list[Array]] = defaultdict(list)
        self.circles: list[tuple[Layer, Array, float]] = []
        self.texts: list[Text] = []

    def line(self, points: ArrayLike, layer: Layer = "NOTES") -> None:
        self.lines[layer].append(np.array(points, float))

    def box(self, left: float, bottom: float, right: float, top: float) -> None:
        self.line([(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)])

    def write(self, text: str, at: ArrayLike, align: Align = "left", height: float = TEXT) -> None:
        """Add a line of text, whose middle is level with `at`."""
        if text:
            self.texts.append(Text(text, np.array(at, float), align, height))

    def figure(self) -> Figure:
        """Return the sheet at its true size, with text that can be searched."""
        figure = Figure(figsize=tuple(A3 / 25.4))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, A3[0]), ylim=(0, A3[1]))
        axes.set_axis_off()
        for layer, (width, dashes) in _PENS.items():
            lines = self.lines[layer] + [at + radius * RING for on, at, radius in self.circles if on == layer]
            style = (0, tuple(dash / width for dash in dashes)) if dashes else "solid"
            axes.add_collection(
                LineCollection(lines, colors="k", linewidths=width * _POINTS, linestyles=[style])
            )
        for text in self.texts:
            up = np.array([-np.sin(np.radians(text.angle)), np.cos(np.radians(text.angle))])
            x, y = text.at - up * text.height / 2
            font = {"family": FONT, "size": text.height / CAP_HEIGHT * _POINTS, "parse_math": False}
            axes.text(x, y, text.text, font, ha=text.align, rotation=text.angle, rotation_mode="anchor")
        return figure

    def save_dxf(self, path: Path) -> None:
        """Save it with its views at full size in mm, so that they can be measured. The rest is scaled to suit."""
        # Importing ezdxf takes most of a second, and lists the machine's fonts.
        from ezdxf.enums import TextEntityAlignment
        from ezdxf.filemanagement import new
        from ezdxf.units import MM

        drawing, size = new("R2010", units=MM), 1 / self.scale
        space = drawing.modelspace()
        drawing.styles.get("Standard").dxf.font = "arial.ttf"
        drawing.set_modelspace_vport(A3[1] * size, A3 / 2 * size)
        for layer, (width, dashes) in _PENS.items():
            if dashes:
                pattern = [size * dash * (-1) ** index for index, dash in enumerate(dashes)]
                drawing.linetypes.add(_LINETYPES[layer], [size * sum(dashes), *pattern])
            drawing.layers.add(
                layer, linetype=_LINETYPES.get(layer, "Continuous"), lineweight=round(100 * width)
            )
            for line in self.lines[layer]:
                is_closed = len(line) > 2 and (line[0] == line[-1]).all()  # A cutter needs that to be said.
                space.add_lwpolyline(
                    size * line[: len(line) - is_closed], close=is_closed, dxfattribs={"layer": layer}
                )
        for layer, at, radius in self.circles:
            space.add_circle(size * at, size * radius, {"layer": layer})
        for text in self.texts:
            # A caret, a run of percent signs and \U or \M would each begin a code.
            plain = re.sub("%%+", lambda run: run[0] * 3, text.text.replace("^", "^ "))
            plain = re.sub(r"\\(?=[UM]\+)", r"\\U+005C", plain)
            align = TextEntityAlignment[f"MIDDLE_{text.align.upper()}"]
            style = {"layer": text.layer, "height": size * text.height, "rotation": text.angle}
            space.add_text(plain, dxfattribs=style).set_placement(size * text.at, align=align)
        with whole_file(path) as draft:
            drawing.saveas(draft)
