"""The report as one HTML file, with no script and nothing to fetch."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib.resources import files

import jinja2
import numpy as np
import yaml

from bathypod import __version__
from bathypod.base.records import Array
from bathypod.recording.report import charts
from bathypod.recording.report.charts import Chart, Curve
from bathypod.recording.report.comparison import PHASES, Difference
from bathypod.recording.report.digest import LONGEST_COMPARED, Digest
from bathypod.recording.report.figures import figures
from bathypod.recording.report.problems import problems
from bathypod.recording.report.series import Outline, ThinnedSeries
from bathypod.recording.report.signals import Quantity
from bathypod.settings.survey.rasters import read_geotiff

MOST_CHARTS = 60
"""In one section."""


@dataclass(frozen=True)
class PagePart:
    title: str
    charts: list[Chart]
    caption: str = ""
    table: list[list[str]] = field(default_factory=list)
    """The first row is its heading."""
    folded: bool = False


def render_page(digests: Sequence[Digest], differences: Sequence[Difference] = ()) -> str:
    """Of one run, or of two overlaid."""
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    template = environment.from_string((files(__package__) / "page.html").read_text("utf-8"))
    summaries = [figures(digest) for digest in digests]
    labels = {f.key: f"{f.label} ({f.unit})".removesuffix(" ()") for each in summaries[::-1] for f in each}
    found = [{labels[f.key]: f.value for f in each} for each in summaries]
    runs = [
        {
            "digest": digest,
            "name": digest.run.bag.path.resolve().name,
            "problems": problems(digest),
            "made": (made := digest.run.provenance),
            "settings": yaml.safe_dump(
                made.resolved or made.settings, sort_keys=False, default_flow_style=None
            )
            if made
            else "",
        }
        for digest in digests
    ]
    return template.render(
        version=__version__,
        runs=runs,
        summary=_table("", "", found),
        sections=[section for section in _Sections(digests, differences) if section.charts],
        most_charts=MOST_CHARTS,
        width=charts.WIDTH,
        height=charts.HEIGHT,
    )


def _table(corner: str, heading: str, columns: Sequence[dict[str, float]]) -> list[list[str]]:
    names = dict.fromkeys(name for column in columns for name in column)
    headings = [f"{heading} {letter}".strip() for letter in "AB"] if len(columns) > 1 else [heading]
    rows = [
        [name, *(_number(column[name]) if name in column else "" for column in columns)] for name in names
    ]
    return [[corner, *headings], *rows] if rows else []


def _number(value: float) -> str:
    return f"{value:z.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:z.4g}"


class _Sections:
    def __init__(self, digests: Sequence[Digest], differences: Sequence[Difference]) -> None:
        self._differences = differences
        self._digests, self._styled = digests, list(zip("ab", digests, strict=False))
        first, last = min(digest.first for digest in digests), max(digest.last for digest in digests)
        self._span = first, max(last, first + 1e-3)

    def __iter__(self) -> Iterator[PagePart]:
        digests, each = self._digests, self._each
        yield PagePart(
            "Gait", list(self._gait()), "A pale line is the command. A bar is a foot on the ground."
        )
        yield from self._comparison()
        errors = _table(
            "joint", "RMS error", [{name: e.rms for name, e in d.errors.items()} for d in digests]
        )
        yield PagePart(
            "Tracking", each(Quantity.ANGLE, Quantity.TARGET), "A pale line is the target.", errors
        )
        pressures = each(Quantity.PRESSURE, Quantity.COMMAND) + each(
            Quantity.AMBIENT, title="ambient {}, absolute"
        )
        yield PagePart("Pressures", pressures, "Relative to the water. A pale line is the command.")
        margins = _table(
            "chain", "monitor's least margin (N m/rad)", [digest.least_margins for digest in digests]
        )
        caption = (
            "A chain holds its posture while its margin, and so each leading minor Dk, is above zero. "
            "These are the monitor's, from the sensors and its model, and the true ones may be lower."
        )
        yield PagePart(
            "Margins and minors",
            each(Quantity.MARGIN, title="{} margin, by the monitor") + each(Quantity.MINOR),
            caption,
            margins,
        )
        yield PagePart(
            "Air", each(Quantity.AIR, title="air {}") + each(Quantity.TANK, title="tank {}, absolute")
        )
        sea = each(Quantity.SURFACE, title="surface {}") + each(Quantity.FLOW, title="flow along {}")
        sea += each(Quantity.TENSION, title="tension, {}") + each(
            Quantity.RESERVE, title="reserve against {}"
        )
        yield PagePart(
            "Sea", sea, "At the robot, as the simulator had it. The reserves matter only while it stands."
        )
        yield PagePart(
            "Bellows", each(Quantity.TIP, title="tip {}") + each(Quantity.TIP_FORCE, title="force {}")
        )
        yield PagePart("Other joint topics", each(Quantity.OTHER))
        yield PagePart("Joint velocities", each(Quantity.RATE), folded=True)
        yield PagePart("Joint efforts", each(Quantity.EFFORT), folded=True)
        yield PagePart("Foot forces", each(Quantity.FOOT_FORCE), folded=True)

    def _comparison(self) -> Iterator[PagePart]:
        residuals, strides, sizes = [], [], [["signal", "unit", "RMS of A - B", "in the average stride"]]
        for each in self._differences:
            unit = self._digests[0].run.unit(each.quantity, each.name)
            sizes.append(
                [each.label, unit, _number(each.rms), _number(each.stride_rms or 0) if each.strides else ""]
            )
            thinned = ThinnedSeries(self._span[0])
            for time, residual in zip(each.times.tolist(), each.residuals.tolist(), strict=True):
                thinned.add(time, residual)
            residuals.append(charts.time_chart(each.label, unit, [Curve("a", thinned.outline())], self._span))
            curves = [
                Curve(style, Outline(100 * PHASES, mean, mean, mean, mean))
                for style, mean in zip("ab", each.strides or (), strict=False)
            ]
            strides += (
                [replace(charts.time_chart(each.label, unit, curves, (0, 100)), x_unit="%")] if curves else []
            )
        caption = "Of each run's second half, from where the joint that swings most rises through its mean."
        yield PagePart("Stride averages", strides, caption)
        caption = (
            f"A less B, over the first {LONGEST_COMPARED:g} s at most. It grows as their strides drift apart."
        )
        yield PagePart("Residuals", residuals, caption, sizes)

    def _gait(self) -> Iterator[Chart]:
        tracks = [
            (style, place["x"].outline().mean, place["y"].outline().mean)
            for style, digest in self._styled
            if {"x", "y"} <= (place := digest.series[Quantity.PLACE]).keys()
        ]
        if tracks := [(style, x, y) for style, x, y in tracks if len(x) == len(y)]:
            yield self._map(tracks)
        for quantity in (Quantity.SPEED, Quantity.TURN):
            yield from self._chart(
                quantity.label,
                (quantity, "command", "pale"),
                (quantity, "log", ""),
                (quantity, "measured", ""),
            )
        if any("sideways command" in digest.series[Quantity.SPEED] for digest in self._digests):
            layers = (Quantity.SPEED, "sideways command", "pale"), (Quantity.SPEED, "sideways", "")
            yield from self._chart("sideways speed", *layers)
        yield from self._chart("height", (Quantity.PLACE, "z", ""))
        yield from self._each(Quantity.TILT)
        for style, digest in self._styled:
            if contacts := {foot: series.outline() for foot, series in digest.contacts.items()}:
                yield charts.footfall_chart("footfalls", style, contacts, self._span)

    def _map(self, tracks: list[tuple[str, Array, Array]]) -> Chart:
        title, made = "path, from above", self._digests[0].run.provenance
        if tether := self._digests[0].tether:
            x, y = np.transpose(tether)
            title, tracks = f"{title}; the tether in red", [("tether", x, y), *tracks]
        if made and made.height_map:
            places = np.concatenate([np.c_[x, y] for _, x, y in tracks])
            lines = read_geotiff(io.BytesIO(made.height_map)).contours(
                places.min(axis=0), places.max(axis=0), 0.0
            )
            if len(levels := np.unique([level for level, _ in lines])) > 1:
                title += f"; the seabed's contours every {levels[1] - levels[0]:.3g} m"
            tracks = [*(("contour", line[:, 0], line[:, 1]) for _, line in lines), *tracks]
        return charts.map_chart(title, tracks)

    def _each(self, quantity: Quantity, wanted: Quantity | None = None, title: str = "{}") -> list[Chart]:
        """A chart for each name, with what was `wanted` behind it."""
        layers = [(wanted, "pale")] if wanted else []
        layers.append((quantity, ""))
        names = dict.fromkeys(
            name for kind, _ in layers[::-1] for d in self._digests for name in d.series[kind]
        )
        return [
            chart
            for name in list(names)[: MOST_CHARTS + 1]
            for chart in self._chart(title.format(name), *((kind, name, style) for kind, style in layers))
        ]

    def _chart(self, title: str, *layers: tuple[Quantity, str, str]) -> Iterator[Chart]:
        curves = [
            Curve(f"{style} {shade}".strip(), digest.series[quantity][name].outline())
            for quantity, name, shade in layers
            for style, digest in self._styled
            if name in digest.series[quantity]
        ]
        if curves:
            quantity, name, _ = layers[0]
            unit = min((digest.run.unit(quantity, name) for digest in self._digests), key=len)
            yield charts.time_chart(title, unit, curves, self._span)
