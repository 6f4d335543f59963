"""Reads and writes surveys that are rasters, and reads what a coordinate reference system says of a survey.

Rasterio is slow to import, so each function imports it when it is called.
"""

import io
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, product
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from bathypod.base.errors import InputError
from bathypod.base.records import Array
from bathypod.settings.file_cache import depend_on
from bathypod.settings.survey.grid import Grid, Meaning, Survey, SurveyFile, check_size, is_gap, meaning_of

# GDAL's other formats include some that name further files or servers to read, which a bag must not do.
_DRIVERS = ["GTiff", "BAG", "AAIGrid", "netCDF", "HFA", "EHdr", "GSAG", "GSBG", "GS7BG"]
_LOCAL = 'LOCAL_CS["site",UNIT["metre",1]]'
_TRUE_SCALE = 2e-3
"""A projection that is this close to the ground's scale, as UTM is within its zone, is taken as it is."""
_EARTH_CENTRED = "EPSG:4978"
_OFF_THE_EARTH = "its start cannot be found on the Earth; check its `crs`"


@contextmanager
def _gdal(problem: str) -> Iterator[Any]:
    """Yields rasterio, keeps GDAL from printing, and reports its errors as this problem with the input."""
    import rasterio
    from rasterio._err import CPLE_BaseError
    from rasterio.errors import CRSError, RasterioError

    try:
        with warnings.catch_warnings(action="ignore"), rasterio.Env(GTIFF_REPORT_COMPD_CS=True):
            yield rasterio
    except (RasterioError, CRSError, CPLE_BaseError, UnicodeError) as error:
        raise InputError(f"{problem} ({error.__cause__ or error!s:.200})") from None


def read_raster(name: str) -> SurveyFile:
    """Reads the band that is named for depth or elevation, or else the first."""
    with (
        _gdal("it is not a whole GeoTIFF, BAG or other raster that can be read") as rasterio,
        rasterio.DatasetReader(name, driver=_DRIVERS) as raster,
    ):
        depend_on(*map(Path, raster.files))
        if not raster.count:
            layers = [each for each in raster.subdatasets if meaning_of(each.rpartition(":")[2])]
            if len(layers) != 1:
                raise InputError("it has several layers; export the one that holds the seabed")
            return read_raster(layers[0])
        check_size(raster.width, raster.height)
        meanings = [meaning_of(_label(raster, band)) for band in raster.indexes]
        at = next((at for at, meaning in enumerate(meanings) if meaning), 0)
        if raster.dtypes[at] == "uint8" and raster.scales[at] == 1 and not meanings[at]:
            raise InputError("it is a picture, not a band of heights; export the survey's values")
        if raster.transform.is_identity or raster.transform.is_degenerate:
            raise InputError("it does not say where its cells lie; export it with its georeferencing")
        tags = {key.lower(): text for key, text in (raster.tags() | raster.tags(at + 1)).items()}
        return SurveyFile(
            _upright(_band(raster, at), raster.transform),
            raster.crs.to_wkt(version="WKT2_2019") if raster.crs else None,
            meanings[at],
            raster.units[at] or tags.get("units") or tags.get("unit"),
            in_degrees=not raster.crs and "degrees_east" in tags.values(),
        )


def _label(raster: Any, band: int) -> str:
    tags = raster.tags(band)
    names = ("positive", "standard_name", "long_name", "NETCDF_VARNAME")
    text = " ".join([raster.descriptions[band - 1] or "", *(tags.get(name, "") for name in names)])
    return {"up": "elevation", "down": "depth"}.get(tags.get("positive"), text)


def _band(raster: Any, at: int) -> Grid:
    stored = raster.read(at + 1, masked=True)
    gaps = np.ma.getmaskarray(stored)
    if stored.dtype.kind in "iu" and stored.itemsize > 1:
        gaps |= np.isin(stored.data, (-32768, 32767, 65535))
    if raster.driver == "GTiff":  # A sparse file leaves blocks out, and GDAL reads those as zeros.
        for (row, column), window in raster.block_windows(at + 1):
            if not raster.get_tag_item(f"BLOCK_OFFSET_{column}_{row}", "TIFF", at + 1):
                gaps[window.toslices()] = True
    if stored.dtype.kind == "f":
        gaps |= is_gap(stored.data)
    values = (stored.data * raster.scales[at] + raster.offsets[at]).astype(np.float32)
    values[gaps | is_gap(values)] = np.nan
    return values


def _upright(values: Grid, transform: Any) -> Survey:
    """Lines a grid up with x and y. The affine `transform` gives those from a cell's column and row."""
    rows, columns = values.shape
    dx, x_by_row, x, y_by_column, dy, y = transform[:6]
    if x_by_row or y_by_column:
        from rasterio import Affine
        from rasterio.warp import Resampling, reproject

        corners = np.array([transform * corner for corner in product((0, columns), (0, rows))])
        (x, y), dx = corners.min(axis=0), min(np.hypot(dx, y_by_column), np.hypot(x_by_row, dy))
        (columns, rows), dy = np.ceil(np.ptp(corners, axis=0) / dx).astype(int), dx
        check_size(columns, rows)
        values, _ = reproject(
            np.ascontiguousarray(values),
            np.full((rows, columns), np.nan, np.float32),
            transform,
            src_crs=_LOCAL,
            src_nodata=np.nan,
            dst_transform=Affine(dx, 0, x, 0, dy, y),
            dst_crs=_LOCAL,
            resampling=Resampling.bilinear,
        )
    corner = x + (columns - 0.5 if dx < 0 else 0.5) * dx, y + (rows - 0.5 if dy < 0 else 0.5) * dy
    values = values[:: int(np.sign(dy)), :: int(np.sign(dx))]
    return Survey(values, (float(corner[0]), float(corner[1])), (abs(float(dx)), abs(float(dy))))


def read_ascii_grid(file: TextIO) -> SurveyFile:
    """Reads ESRI's grid. GDAL would take a value that is mistyped for zero, and overlook a wrong count."""
    header, line = dict[str, str](), ""
    for line in file:  # No comma parts the numbers, so any is a decimal one.
        if re.match(r"(?i)\s*([-+.\d]|nan\b)", line):
            break
        header |= dict(re.findall(r"([a-z_]+)[ \t]+(\S+)", line.lower().replace(",", ".")))
    try:
        columns, rows = int(float(header["ncols"])), int(float(header["nrows"]))
        dx, dy = (float(header[key if key in header else "cellsize"]) for key in ("dx", "dy"))
        x, y = (
            float(header.get(f"{axis}llcenter") or float(header[f"{axis}llcorner"]) + step / 2)
            for axis, step in (("x", dx), ("y", dy))
        )
        check_size(columns, rows)
        words = chain.from_iterable(each.replace(",", ".").split() for each in chain([line], file))
        values = np.fromiter(map(float, words), np.float32)
        values[(values == np.float32(header.get("nodata_value", "nan"))) | is_gap(values)] = np.nan
    except KeyError as missing:
        raise InputError(f"its header lacks {missing}") from None
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        raise InputError(f"an ESRI ASCII grid holds only numbers: {error!s:.120}") from None
    if len(values) != columns * rows:
        raise InputError(f"its header promises {columns} x {rows} values, but it has {len(values)}")
    if not (min(dx, dy) > 0 and np.isfinite([dx, dy, x, y]).all()):
        raise InputError("the size of its cells should be above zero, and its corner a number")
    return SurveyFile(Survey(values.reshape(rows, columns)[::-1], (x, y), (dx, dy)))


def read_prj(path: Path) -> tuple[str, str | None]:
    """Returns a .prj file's reference system, and the values' unit if it has one.

    GDAL reads ArcInfo's older form of that file only beside a grid, so it is given one.
    """
    grid, text = b"ncols 1\nnrows 1\nxllcorner 0\nyllcorner 0\ncellsize 1\n0\n", path.read_text("latin-1")
    text = text.removeprefix("\xef\xbb\xbf").strip()
    with (
        _gdal(f"{path.name} cannot be read") as rasterio,
        rasterio.MemoryFile(grid, filename="a.asc") as file,
        rasterio.MemoryFile(text.encode(), dirname=Path(file.name).parent.name, filename="a.prj"),
        file.open(driver="AAIGrid") as raster,
    ):
        crs = raster.crs or rasterio.CRS.from_wkt(text)
        unit = re.search(r"(?im)^zunits\s+(?!no\b)(\w+)", text)
        return crs.to_wkt(version="WKT2_2019"), unit[1] if unit else None


def read_geotiff(file: io.BytesIO) -> Survey:
    """Reads what `write_geotiff` wrote."""
    from rasterio import MemoryFile

    with MemoryFile(file) as memory:
        return read_raster(memory.name).survey


def write_geotiff(survey: Survey) -> bytes:
    """Returns a GeoTIFF of a survey that is in metres."""
    (low, high), (dx, dy), (rows, columns) = survey.bounds, survey.cell, survey.values.shape
    with _gdal("the height map cannot be stored") as rasterio, rasterio.MemoryFile() as file:
        transform = rasterio.Affine(dx, 0, low[0], 0, -dy, high[1])
        with file.open("GTiff", columns, rows, 1, _LOCAL, transform, "float32", compress="deflate") as raster:
            raster.write(survey.values[::-1], 1)
        return file.read()


@dataclass(frozen=True)
class ReferenceSystem:
    """How a survey's x and y lie on the ground, and what its values are."""

    unit: float | None
    """The metres in one unit of x and y. It is None for degrees."""
    crs: Any = None
    """The system as rasterio has it, if it is tied to the Earth."""
    meaning: Meaning | None = None
    value_unit: float | None = None

    def ground_scale(self, place: Array) -> Array:
        """Returns the matrix that turns a step from `place` into metres along the map's x, and to the left of that."""
        nominal = (self.unit or 0.0) * np.eye(2)
        if not self.crs:
            return nominal
        step = 1 / self.unit if self.unit else 1e-5
        with _gdal(_OFF_THE_EARTH):
            from rasterio.warp import transform

            x, y = (place + step * np.array([(0, 0), (1, 0), (0, 1)])).T
            points = np.transpose(transform(self.crs, _EARTH_CENTRED, x, y, np.zeros(3)))
            ahead, aside = (points[1:] - points[0]) / step
            along = ahead / np.linalg.norm(ahead)
            left = np.cross(points[0] / np.linalg.norm(points[0]), along)
        scale = np.array([[ahead @ along, aside @ along], [0.0, aside @ left]])
        if not np.isfinite(scale).all():
            raise InputError(_OFF_THE_EARTH)
        if abs(scale[0, 1]) <= _TRUE_SCALE * scale[0, 0]:
            scale[0, 1] = 0.0
        return nominal if np.abs(scale - nominal).max() < _TRUE_SCALE * scale[0, 0] else scale


def reference_system(text: str) -> ReferenceSystem:
    """Reads an EPSG code, such as `EPSG:2263+6360`, or well-known text."""
    with _gdal(f"'{text:.40}' is not a known coordinate system") as rasterio:
        crs = rasterio.CRS.from_user_input(text)
        axes = list(_axes(crs.to_dict(projjson=True)))
    level = [axis for axis in axes if axis["direction"] not in ("up", "down")]
    if len(level) != 2:
        raise InputError(f"'{text:.40}' is not a system of x and y on a map")
    unit = None if crs.is_geographic else _metres(level[0])
    if unit is None and not math.isclose(crs.units_factor[1], math.radians(1)):
        raise InputError(f"its angles are in {crs.units_factor[0]}; export it in degrees or metres")
    earthly = crs if crs.is_geographic or crs.is_projected else None
    if len(axes) == 2:
        return ReferenceSystem(unit, earthly)
    vertical = next(axis for axis in axes if axis not in level)
    if "ellipsoid" in vertical["name"].lower():  # That lies up to 100 m from the sea's surface.
        return ReferenceSystem(unit, earthly, None, _metres(vertical))
    return ReferenceSystem(unit, earthly, meaning_of(vertical["direction"]) or "elevation", _metres(vertical))


def _axes(system: dict[str, Any]) -> Iterator[dict[str, Any]]:
    system = system.get("source_crs", system)
    yield from system.get("coordinate_system", {}).get("axis", [])
    for component in system.get("components", []):
        yield from _axes(component)


def _metres(axis: dict[str, Any]) -> float:
    unit = axis.get("unit")
    return float(unit["conversion_factor"]) if isinstance(unit, dict) else 1.0


def around(survey: Survey, start: Array, scale: Array) -> Survey:
    """Returns the survey in metres from `start`, by the `ground_scale` there."""
    corner, steps = scale @ (survey.corner - start), scale * survey.cell
    if not steps[0, 1] and steps[1, 1] > 0:
        return Survey(survey.values, (corner.item(0), corner.item(1)), (steps.item(0), steps.item(3)))
    with _gdal("it cannot be projected") as rasterio:
        return _upright(survey.values, rasterio.Affine(*np.c_[steps, corner - steps.sum(axis=1) / 2].flat))
