"""A site's own seabed: a survey, placed so that the robot's start is over the world's origin."""

import hashlib
import logging
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, WrapValidator, model_validator

from bathypod.base.errors import InputError
from bathypod.base.quantities import Length
from bathypod.base.records import Array, Mask
from bathypod.settings.file_cache import cached_while_unchanged, depend_on
from bathypod.settings.section import Section
from bathypod.settings.survey.grid import DEGREES, Survey, SurveyFile, metres_in
from bathypod.settings.survey.rasters import (
    ReferenceSystem,
    around,
    read_ascii_grid,
    read_prj,
    read_raster,
    reference_system,
)
from bathypod.settings.survey.soundings import read_soundings

MAX_BYTES = 400_000_000

_DEEPEST = 11_000.0
_DOUBTFUL_HEIGHT = 0.25
"""Format 1 refused heights that lay all on one side of zero, and at the start beyond this share of `water.depth`."""
_SAY_VALUES = (
    "Say `values: depth` if they count down from the surface, `values: elevation` if up from it, "
    "or `values: height` if they are z, with the surface at z = water.depth"
)


class _Metres(float):
    """A coordinate that was written with a unit, and so is not in the map's own."""


def _coordinate(given: object, read: Any) -> float:
    return _Metres(read(given)) if re.search("[a-df-z]", str(given).lower()) else read(given)


MapCoordinate = Annotated[Length, WrapValidator(_coordinate)]


class HeightMapSettings(Section):
    file: str
    """A GeoTIFF, a BAG, an ESRI ASCII grid, or a table of soundings. A relative path starts from this file, or else
    from the working folder."""
    values: Literal["height", "depth", "elevation", "format_1"] | None = None
    """A `height` is z in the world, a `depth` counts down from the surface, and an `elevation` up from it. It is needed
    unless the survey says which. A file in format 1 gets `format_1`: heights, unless a table's heading says depth."""
    unit: Literal["m", "cm", "mm", "ft", "us_ft", "fathom"] | None = None
    """The values' unit, in place of what the survey says. By default it is feet if x and y are, and else metres."""
    crs: str | None = Field(None, pattern=r"^(?i:EPSG|ESRI):\d+(\+\d+)?$")
    """The system of x and y, in place of what the survey says, such as `EPSG:4326` for longitude and latitude."""
    columns: tuple[Annotated[str, BeforeValidator(str)], ...] | None = Field(None, min_length=3, max_length=3)
    """Which of a table's columns are x, y and the seabed, by heading or by number from 1."""
    start: tuple[MapCoordinate, MapCoordinate] | None = None
    """Where the robot starts, in the map's own coordinates and their unit. That place becomes x = y = 0. By default it
    is the map's origin if that lies on the map, and else its middle."""
    in_metres: bool = False
    """Says that x and y are metres, where they seem to be degrees or are headed so."""

    @model_validator(mode="before")
    @classmethod
    def _file_alone(cls, given: Any) -> Any:
        return {"file": given} if isinstance(given, str) else given


@dataclass(frozen=True, eq=False)
class Site:
    """A survey as the simulator reads it: in metres, with the robot's start at the origin."""

    heights: Array
    """The heights by y and x, over the `base`. A gap has that of the nearest cell."""
    surveyed: Mask
    corner: tuple[float, float]
    cell: tuple[float, float]
    start_height: float = 0.0
    digest: str = ""
    from_surface: bool = False
    base: float = 0.0

    def as_survey(self) -> Survey:
        """Returns the heights as a survey, with its gaps."""
        return Survey(np.where(self.surveyed, self.heights, np.nan), self.corner, self.cell)


def _frozen(array: Any, kind: type) -> Any:
    array = np.ascontiguousarray(array, kind)
    array.flags.writeable = False
    return array


NO_MAP = Site(_frozen(np.zeros((0, 0)), np.float32), _frozen(np.zeros((0, 0)), bool), (0.0, 0.0), (1.0, 1.0))


def map_path(file: str, source: Path) -> Path:
    """Returns a height map's path from the robot's file, or else from the working folder."""
    beside = source.parent / Path(file).expanduser()
    return beside if beside.is_file() else Path(file)


def load_site(given: HeightMapSettings, source: Path, surface: float) -> Site:
    """Returns the site that the robot's file, `source`, gives. The water's `surface` is at that z."""
    path = map_path(given.file, source)
    try:
        if not path.is_file():
            raise InputError("there is no such file")
        site = _placed(path.absolute(), given)
        is_one_sided = given.values == "format_1" and (site.heights.min() > 0 or site.heights.max() < 0)
        if is_one_sided and not site.from_surface and abs(site.start_height) > _DOUBTFUL_HEIGHT * surface:
            raise InputError(f"it has {site.start_height:.4g} m at the start. {_SAY_VALUES}")
        if (above := site.start_height - (0.0 if site.from_surface else surface)) > 0:
            raise InputError(
                f"the start would be {above:.4g} m above the surface. Check `start`. {_SAY_VALUES}"
            )
    except (InputError, OSError) as error:
        raise InputError(f"{source}: seabed.height_map: {given.file}: {error}") from None
    return replace(site, base=surface if site.from_surface else 0.0)


@cached_while_unchanged(4, lambda path, given: (path, given, *map(type, given.start or ())))
def _placed(path: Path, given: HeightMapSettings) -> Site:
    from scipy.ndimage import distance_transform_edt, map_coordinates

    depend_on(path, path.with_suffix(".prj"), Path(f"{path}.aux.xml"))
    read = _read(path, given)
    system = _system(read, given)
    values = read.survey.values * np.float32(_value_unit(read, system, given))
    values[~(np.abs(values) < _DEEPEST)] = np.nan
    if np.isnan(values).all():
        raise InputError("none of its cells has a value")
    for lines in (values, values.T):  # A gap of one cell is bridged.
        lines[1:-1] = np.where(np.isnan(lines[1:-1]), (lines[:-2] + lines[2:]) / 2, lines[1:-1])
    survey = replace(read.survey, values=values)
    start = _start(survey, system, given)
    survey = around(survey, start, system.ground_scale(start))

    values, surveyed, kind = survey.values, np.isfinite(survey.values), _meaning(read, system, given)
    if not surveyed.all():
        values = values[tuple(distance_transform_edt(~surveyed, return_distances=False, return_indices=True))]
    heights, surveyed = _frozen(-values if kind == "depth" else values, np.float32), _frozen(surveyed, bool)
    corner, cell = survey.corner, survey.cell
    height = map_coordinates(heights, -np.divide(corner, cell)[::-1, None], float, order=1, mode="nearest")
    digest = hashlib.sha256(heights.tobytes() + surveyed.tobytes() + repr((*corner, cell)).encode())
    return Site(heights, surveyed, corner, cell, height.item(), digest.hexdigest(), kind != "height")


def _read(path: Path, given: HeightMapSettings) -> SurveyFile:
    from ftfy import guess_bytes  # It would slow the start of every command.

    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"the limit is {MAX_BYTES / 1e6:g} MB; cut out the part that the robot will walk")
    with path.open("rb") as file:
        start = file.read(2**16)
    head, encoding = guess_bytes(start[: len(start) // 2 * 2])
    is_grid = re.search(r"(?i)\bncols\s", head[:2000])
    is_binary = "\0" in head[:256] or path.suffix.lower() in (".flt", ".bil")
    # GDAL keeps an ASCII grid's unit and scale in a file beside it.
    needs_gdal = is_binary or head.startswith("DSAA") or (is_grid and Path(f"{path}.aux.xml").is_file())
    read = read_raster(str(path)) if needs_gdal else None
    if read and read.crs and not is_grid:
        return read
    prj = path.with_suffix(".prj")
    crs, unit = read_prj(prj) if prj.is_file() and prj.stat().st_size and not given.crs else (given.crs, None)
    if not read:
        flat = given.in_metres or bool(crs and reference_system(crs).unit)
        with path.open(encoding="utf-8-sig" if encoding == "utf-8" else encoding, errors="replace") as text:
            read = (
                read_ascii_grid(text) if is_grid else read_soundings(text, given.columns, given.values, flat)
            )
    return replace(read, crs=crs or read.crs, unit=read.unit or unit)


def _system(read: SurveyFile, given: HeightMapSettings) -> ReferenceSystem:
    (low, high), crs = read.survey.bounds, given.crs or read.crs
    could_be_degrees = (np.maximum(-low, high) <= np.add((360, 90), read.survey.cell)).all()
    if read.in_degrees and not given.in_metres and (could_be_degrees or not crs):
        crs = crs if crs and not reference_system(crs).unit else DEGREES
    system = reference_system(crs) if crs else ReferenceSystem(read.place_unit or 1.0)
    if system.unit is None and given.in_metres:
        return replace(system, unit=1.0, crs=None)
    if system.unit is None and not could_be_degrees:
        raise InputError(
            f"it says that x and y are degrees, but {_span(read.survey)}. If they are metres, say `in_metres: true`"
        )
    if could_be_degrees and not (crs or read.place_unit or given.in_metres) and _seems_degrees(read.survey):
        raise InputError(
            f"x and y seem to be degrees. Say `crs: {DEGREES}` if they are longitude and then latitude, "
            "or `in_metres: true`"
        )
    return system


def _seems_degrees(survey: Survey) -> bool:
    """Returns whether a map would be tiny, or a cliff, if it were read as metres. Hardly any lies at 0 N, 0 E."""
    (low, high), values = survey.bounds, survey.values
    cell = (high - low).min() / max(values.shape)
    steps = np.abs(np.r_[np.diff(values).ravel(), np.diff(values.T).ravel()])
    is_cliff = np.isfinite(steps).any() and np.nanmean(steps) > survey.cell[0]
    is_small = (high - low).max() < 2 or cell < 5e-3
    return bool(is_cliff or cell < 1e-3 or (is_small and not _holds(survey, np.zeros(2))))


def _value_unit(read: SurveyFile, system: ReferenceSystem, given: HeightMapSettings) -> float:
    written = given.unit or read.unit
    if stated := metres_in(written or "") or system.value_unit:
        return stated
    default = system.unit if system.unit and 0.3 < system.unit < 0.31 else 1.0
    if written:
        raise InputError(
            f"its values are in '{written:.40}', which is no length that we know; give their `unit`"
        )
    if default == 1 and (word := re.search(r"(?i)\b(ft|feet|foot|fathoms?|cm|centimet\w+)\b", read.title)):
        raise InputError(
            f"its title speaks of {word[0]}, but the seabed's column has no unit; give its `unit`"
        )
    return default


def _meaning(read: SurveyFile, system: ReferenceSystem, given: HeightMapSettings) -> str:
    if given.values == "format_1":
        if read.title and (read.meaning == "depth" or "depth" in read.title.splitlines()[-1].lower()):
            return "depth"
        logging.getLogger("bathypod").warning(
            "%s is taken to hold heights, as in format 1. %s.", given.file, _SAY_VALUES
        )
        return "height"
    if meaning := given.values or read.meaning or system.meaning:
        return meaning
    low, high = np.nanmin(read.survey.values), np.nanmax(read.survey.values)
    raise InputError(
        f"it does not say what its values mean, which run from {low:.4g} to {high:.4g}. {_SAY_VALUES}"
    )


def _start(survey: Survey, system: ReferenceSystem, given: HeightMapSettings) -> Array:
    unit = system.unit or 1.0
    start = np.zeros(2) if _holds(survey, np.zeros(2)) else np.add(*survey.bounds) / 2
    if given.start:
        start = np.divide(given.start, [unit if isinstance(each, _Metres) else 1 for each in given.start])
    if not _holds(survey, start):
        raise InputError(f"`start` is not on it: {_span(survey)}")
    cell = ((start - survey.corner) / survey.cell + 0.5).astype(int)[::-1]
    if np.isnan(survey.values[tuple(cell)]):
        from scipy.ndimage import distance_transform_cdt

        clearance = distance_transform_cdt(np.pad(np.isfinite(survey.values), 1))[1:-1, 1:-1]
        row, column = np.unravel_index(clearance.argmax(), clearance.shape)
        x, y = survey.corner + np.multiply(survey.cell, (column, row))
        raise InputError(
            f"the start at {start[0]:.10g}, {start[1]:.10g} is in a gap; give another, such as "
            f"`start: [{x:.10g}, {y:.10g}]`: {_span(survey)}"
        )
    return start


def _holds(survey: Survey, place: Array) -> bool:
    low, high = survey.bounds
    return bool((low <= place).all() and (place < high).all())


def _span(survey: Survey) -> str:
    low, high = survey.bounds
    return f"x runs from {low[0]:.10g} to {high[0]:.10g}, and y from {low[1]:.10g} to {high[1]:.10g}"
