"""Reads a survey of the seabed: an ESRI ASCII grid, a GeoTIFF, or rows of x, y and z."""

import io
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ftfy import guess_bytes
from numpy.typing import NDArray

from bathypod.errors import InputError
from bathypod.records import Array

MAX_CELLS = 4096 * 4096
MAX_BYTES = 400_000_000
MAX_SCATTERED = 250_000

IN_DEGREES = "its coordinates are degrees; project it to metres first, as `gdalwarp -t_srs EPSG:32631` does for UTM 31N"
_NOT_METRES = "its coordinates are not in metres; project it to metres first, and convert its heights too"
_PIXEL_SCALE, _TIE_POINT, _TRANSFORMATION, _GEO_KEYS, _NO_DATA = 33550, 33922, 34264, 34735, 42113
_MODEL_TYPE, _RASTER_TYPE, _LINEAR_UNITS, _VERTICAL_UNITS, _METRE = 1024, 1025, 3076, 4099, 9001
_NUMBER = re.compile(r'\s*"?[-+.]?\d')


@dataclass(frozen=True)
class Survey:
    values: NDArray[np.floating[Any]]
    """By y and x, both rising. A gap is NaN."""
    corner: tuple[float, float]
    """The middle of the first cell."""
    cell: tuple[float, float]
    is_projected: bool = False
    """Whether the file says so."""
    has_depths: bool = False
    """The same."""

    def contours(self, low: Array, high: Array, base: float) -> list[tuple[float, Array]]:
        """Around a box, for drawing: each line's value over `base`, and its points."""
        from contourpy import contour_generator
        from matplotlib.ticker import MaxNLocator

        margin, places, kept = 0.3 * (high - low).max() + 1.0 + max(self.cell), [], []
        for axis in range(2):
            along = self.corner[axis] + self.cell[axis] * np.arange(self.values.shape[1 - axis])
            near = np.flatnonzero((low[axis] - margin <= along) & (along <= high[axis] + margin))
            kept.append(near[:: 1 + len(near) // 100])
            places.append(along[kept[-1]])
        values = base + self.values[np.ix_(kept[1], kept[0])]
        if min(values.shape) < 2 or np.isnan(values).all():
            return []
        lines = contour_generator(places[0], places[1], values)
        levels = MaxNLocator(8).tick_values(np.nanmin(values), np.nanmax(values))
        return [(float(level), np.asarray(line)) for level in levels for line in lines.lines(level)][:60]


def read_survey(path: Path) -> Survey:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"the limit is {MAX_BYTES / 1e6:g} MB; cut out the part that the robot will walk")
    if path.suffix.lower() in (".tif", ".tiff"):
        return read_geotiff(path)
    is_projected = _check_projection(path.with_suffix(".prj"))
    text = guess_bytes(path.read_bytes())[0].lstrip("\ufeff")
    try:
        is_grid = re.search(r"(?im)^\s*ncols\b", text[:2000])
        return _ascii_grid(text, is_projected) if is_grid else _rows(text, is_projected)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"it is not an ESRI ASCII grid or rows of x y z: {error!s:.120}") from None


def write_geotiff(survey: Survey) -> bytes:
    from PIL import Image

    file, (x, y), rows = io.BytesIO(), survey.corner, len(survey.values)
    tags = {
        _PIXEL_SCALE: (*survey.cell, 0.0),
        _TIE_POINT: (0.0, rows - 1.0, 0.0, x, y, 0.0),
        _GEO_KEYS: (1, 1, 0, 2, _MODEL_TYPE, 0, 1, 1, _RASTER_TYPE, 0, 1, 2),
    }
    image = Image.fromarray(survey.values[::-1].astype(np.float32))
    image.save(file, "tiff", tiffinfo=tags, compression="tiff_adobe_deflate")
    return file.getvalue()


def _check_projection(sidecar: Path) -> bool:
    text = sidecar.read_text("latin-1").upper() if sidecar.is_file() else ""
    if re.match(r"\s*(GEOGC|GEODC|PROJECTION\s+GEOGRAPHIC)", text):
        raise InputError(f"by {sidecar.name}, {IN_DEGREES}")
    if re.search("FOOT|FEET", text):
        raise InputError(f"by {sidecar.name}, {_NOT_METRES}")
    return "PROJC" in text


def _check_size(columns: float, rows: float) -> None:
    if not (columns >= 2 and rows >= 2):
        raise InputError("it needs at least two places along x, and two along y")
    if columns * rows > MAX_CELLS:
        raise InputError(
            f"it has {columns:.0f} x {rows:.0f} cells, and the limit is 4096 x 4096 in all; "
            "cut out the part that the robot will walk"
        )


def _ascii_grid(text: str, is_projected: bool) -> Survey:
    """No comma parts its numbers, so any is a decimal one."""
    head = re.match(r"(?:\s*(?!nan\b)[a-z_]+[ \t]+\S+)*", text, re.IGNORECASE)
    assert head
    words = head[0].lower().replace(",", ".").split()
    header = dict(zip(words[::2], map(float, words[1::2]), strict=True))
    try:
        columns, rows = header["ncols"], header["nrows"]
        dx, dy = (header[key if key in header else "cellsize"] for key in ("dx", "dy"))
        x, y = (
            header[f"{axis}llcenter"] if f"{axis}llcenter" in header else header[f"{axis}llcorner"] + step / 2
            for axis, step in (("x", dx), ("y", dy))
        )
    except KeyError as missing:
        raise InputError(f"its header lacks {missing}") from None
    _check_size(columns, rows)
    body = text[head.end() :].replace(",", ".").splitlines()
    values = np.concatenate([np.zeros(0, np.float32), *(np.array(line.split(), np.float32) for line in body)])
    if len(values) != columns * rows:
        raise InputError(f"its header promises {columns:.0f} x {rows:.0f} values, but it has {len(values)}")
    values[values == np.float32(header.get("nodata_value", np.nan))] = np.nan
    return Survey(values.reshape(int(rows), -1)[::-1], (x, y), (dx, dy), is_projected)


def _rows(text: str, is_projected: bool) -> Survey:
    lines = text.splitlines()
    first = next((number for number, line in enumerate(lines[:200]) if _NUMBER.match(line)), None)
    if first is None:
        raise InputError("it has no ESRI header, and no rows of x y z")
    heading = lines[first - 1].lower() if first else ""
    if re.search(r"(?<![a-z])(lon|lat|long|longitude|latitude)(?![a-z])", heading):
        raise InputError(f"by its heading, {IN_DEGREES}")
    if re.search(r"(?<![a-z])(ft|feet|[cmk]m|fathoms?)(?![a-z])", heading):
        raise InputError(f"by its heading, {_NOT_METRES}")
    bare = re.sub(r"\(.*?\)|\[.*?\]|^[#/ ]+", "", heading)
    cells = re.split("[,;\t]", bare.strip(",;\t ")) if re.search("[,;\t]", bare) else bare.split()
    named = [
        next((at for at, cell in enumerate(cells) if re.search(f"(?<![a-z])({words})(?![a-z])", cell)), -1)
        for words in ("x|east|easting", "y|north|northing", "z|depth|height|elevation")
    ]
    columns = named if len({-1, *named}) == 4 else None
    commas_part = len(re.sub(r"\s*,\s*", ",", lines[first]).replace(";", " ").split()) == 1
    commas_part |= "," in bare and ";" not in bare
    table = str.maketrans({",": " " if commas_part else ".", ";": " ", '"': " "})
    plain = [line.translate(table) for line in lines[first:]]
    for number, line in enumerate(plain if columns else (), start=first + 1):
        if len(line.split()) not in (0, len(cells)):
            raise InputError(
                f"line {number} has {len(line.split())} values, but the heading has {len(cells)}"
            )
    rows = np.loadtxt(plain, ndmin=2, usecols=columns)
    if rows.shape[1] != 3:
        raise InputError(
            f"its rows have {rows.shape[1]} columns; give three, or a heading that names x, y and z"
        )
    rows = rows[np.isfinite(rows).all(axis=1)]
    places = rows[:, 1::-1] if named[1] == 0 and not columns else rows[:, :2]
    return Survey(*_gridded(places, rows[:, 2]), is_projected, "depth" in bare)


def _gridded(places: Array, values: Array) -> tuple[Array, tuple[float, float], tuple[float, float]]:
    """Soundings that lie on no grid are joined by triangles, but not across a gap."""
    lines = [np.unique(along) for along in places.T]
    _check_size(*(min(len(line), 2) for line in lines))
    corner, extent = places.min(axis=0), np.ptp(places, axis=0)
    steps = [np.round(np.diff(line) / np.median(np.diff(line))) for line in lines]
    cell = extent / [each.sum() for each in steps]
    cells = (places - corner) / cell
    if np.abs(cells - cells.round()).max() < 0.05 and (extent / cell + 1).prod() < 20 * len(places):
        _check_size(*(extent / cell + 1).round())
        grid = np.full((extent / cell + 1).round().astype(int)[::-1], np.nan, np.float32)
        grid[tuple(cells.round().astype(int).T[::-1])] = values
    else:
        from scipy.interpolate import LinearNDInterpolator
        from scipy.spatial import QhullError

        if len(places) > MAX_SCATTERED:
            raise InputError(
                f"its soundings lie on no grid, and the limit for those is {MAX_SCATTERED}; grid them"
            )
        kept = values > -9999
        try:
            surface = LinearNDInterpolator(places[kept] - corner, values[kept])
        except QhullError:
            raise InputError("its soundings lie on one line, and so give no surface") from None
        corners = surface.tri.points[surface.tri.simplices]
        longest = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)
        counts = np.clip(4 * extent / np.median(longest), 2, 1000).astype(int)
        cell, points = (
            extent / (counts - 1),
            np.dstack(np.meshgrid(*map(np.linspace, (0, 0), extent, counts))),
        )
        is_gap = longest[surface.tri.find_simplex(points)] > 5 * np.median(longest)
        grid = np.where(is_gap, np.nan, surface(points)).astype(np.float32)
    return grid, (float(corner[0]), float(corner[1])), (float(cell[0]), float(cell[1]))


def read_geotiff(file: Path | io.BytesIO) -> Survey:
    from PIL import Image, TiffImagePlugin

    # Pillow can unpack 64-bit floats, but does not look for them in a TIFF.
    TiffImagePlugin.OPEN_INFO.setdefault((TiffImagePlugin.II, 1, (3,), 1, (64,), ()), ("F", "F;64F"))
    try:
        with warnings.catch_warnings(action="ignore"), TiffImagePlugin.TiffImageFile(file) as image:
            _check_size(*image.size)
            if image.mode[0] not in "FI":
                raise InputError("it is a picture, not one band of heights; export the survey's values")
            tags, values = dict(image.tag_v2), np.array(image, np.float32)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"it is not a GeoTIFF with one band of heights: {error}") from None
    entries = np.reshape(tags.get(_GEO_KEYS, ()), (-1, 4))[1:]
    keys = {int(key): int(value) for key, place, _, value in entries if not place}
    if keys.get(_MODEL_TYPE) == 2:
        raise InputError(IN_DEGREES)
    if {keys.get(_LINEAR_UNITS, _METRE), keys.get(_VERTICAL_UNITS, _METRE)} != {_METRE}:
        raise InputError(_NOT_METRES)
    if _PIXEL_SCALE in tags and _TIE_POINT in tags:
        (dx, dy, *_), (column, row, _, x, y, *_) = tags[_PIXEL_SCALE], tags[_TIE_POINT]
        x, y, dy = x - column * dx, y + row * dy, -dy
    elif _TRANSFORMATION in tags and not (tags[_TRANSFORMATION][1] or tags[_TRANSFORMATION][4]):
        dx, _, _, x, _, dy, _, y = tags[_TRANSFORMATION][:8]
    else:
        raise InputError(
            "it does not say where its cells lie, or is rotated; save it as a GeoTIFF with north up"
        )
    with np.errstate(over="ignore"):
        values[values == np.float32(str(tags.get(_NO_DATA, "nan")).strip("\0 "))] = np.nan
    middle = 0.0 if keys.get(_RASTER_TYPE) == 2 else 0.5
    corner = x + middle * dx, y + (middle + (len(values) - 1) * (dy < 0)) * dy
    return Survey(values[::-1] if dy < 0 else values, corner, (dx, abs(dy)), keys.get(_MODEL_TYPE) == 1)
