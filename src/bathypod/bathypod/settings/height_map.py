"""A site's own seabed: a survey, placed so that the robot's start is over the world's origin."""

import hashlib
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import model_validator

from bathypod.errors import InputError
from bathypod.quantities import Length
from bathypod.records import Array, Mask
from bathypod.settings.section import Section
from bathypod.settings.survey import IN_DEGREES, Survey, read_survey

_DEEPEST = 11_000.0
_DOUBTFUL_HEIGHT = 0.25
"""As a share of the surface's. A map that is further from zero, and all on one side, may count from the surface."""


class HeightMapSettings(Section):
    file: str
    """An ESRI ASCII grid, a GeoTIFF, or rows of x y z, in metres. A relative path starts from this file, or else
    from the working folder."""
    values: Literal["height", "depth", "elevation", "format_1"] | None = None
    """A `height` is z in the world, a `depth` counts down from the surface, and an `elevation` up from it. By default
    they are heights, and refused if they look like either of the others."""
    start: tuple[Length, Length] | None = None
    """Where the robot starts, in the map's coordinates. That place becomes x = y = 0. By default the map's own
    origin if it lies on the map, and else its middle."""
    in_metres: bool = False
    """Says so of a map that is so small or so steep that it seems to be in degrees."""

    @model_validator(mode="before")
    @classmethod
    def _file_alone(cls, given: Any) -> Any:
        return {"file": given} if isinstance(given, str) else given


@dataclass(frozen=True, eq=False)
class Site:
    heights: Array
    """By y and x, over the `base`. A gap has those of the nearest cell."""
    surveyed: Mask
    corner: tuple[float, float]
    cell: tuple[float, float]
    start_height: float = 0.0
    digest: str = ""
    from_surface: bool = False
    base: float = 0.0

    def as_survey(self) -> Survey:
        return Survey(np.where(self.surveyed, self.heights, np.nan), self.corner, self.cell)


def _frozen(array: Any, kind: type) -> Any:
    array = np.ascontiguousarray(array, kind)
    array.flags.writeable = False
    return array


NO_MAP = Site(_frozen(np.zeros((0, 0)), np.float32), _frozen(np.zeros((0, 0)), bool), (0.0, 0.0), (1.0, 1.0))


def map_path(file: str, source: Path) -> Path:
    beside = source.parent / Path(file).expanduser()
    return beside if beside.is_file() else Path(file)


def load_site(given: HeightMapSettings, source: Path, surface: float) -> Site:
    """`source` is the robot's file, and `surface` the z of the water's."""
    given = given.model_copy(update={"values": None}) if given.values == "format_1" else given
    path = map_path(given.file, source)
    try:
        if not path.is_file():
            raise InputError("there is no such file")
        site = _placed(path.resolve(), path.stat().st_mtime_ns, given)
        depth = -site.start_height if site.from_surface else surface - site.start_height
        is_high = site.start_height > _DOUBTFUL_HEIGHT * surface and site.heights.min() > 0
        is_low = site.start_height < -_DOUBTFUL_HEIGHT * surface and site.heights.max() < 0
        if (is_high or is_low) and not (given.values or site.from_surface):
            side, kind = ("below", "depth") if is_high else ("above", "elevation")
            raise InputError(
                f"it has {site.start_height:.4g} at the start, and nothing {side} zero, so it may hold {kind}s. Say "
                f"`values: {kind}` if so, or `values: height` if that is z, with the surface at z = {surface:g}"
            )
        if depth < 0:
            raise InputError(
                f"the start would be {-depth:.4g} m above the surface; check `values`, `start` and water.depth"
            )
    except InputError as error:
        raise InputError(f"{source}: seabed.height_map: {given.file}: {error}") from None
    return replace(site, base=surface * site.from_surface)


@lru_cache(maxsize=4)
def _placed(path: Path, _saved_at: int, given: HeightMapSettings) -> Site:
    from scipy.ndimage import distance_transform_edt, map_coordinates

    survey = read_survey(path)
    values, kind = survey.values.copy(), given.values or ("depth" if survey.has_depths else "height")
    values[~(np.abs(values) < _DEEPEST) | np.isin(np.abs(values), (9999, 999.99))] = np.nan
    if not (min(survey.cell) > 0 and np.isfinite([*survey.cell, *survey.corner]).all()):
        raise InputError("the size of its cells should be above zero, and its corner a number")
    if np.isnan(values).all():
        raise InputError("none of its cells has a value")
    low = np.subtract(survey.corner, np.divide(survey.cell, 2))
    high = low + np.multiply(survey.cell, values.shape[::-1])
    has_origin = bool((low <= 0).all() and (high >= 0).all())
    if not (survey.is_projected or given.in_metres) and _seems_degrees(values, low, high, has_origin):
        raise InputError(f"it seems that {IN_DEGREES}. If they are metres, say `in_metres: true`")
    start = np.array(given.start or ((0.0, 0.0) if has_origin else (low + high) / 2))
    span = f"x runs from {low[0]:.10g} to {high[0]:.10g}, and y from {low[1]:.10g} to {high[1]:.10g}"
    if not ((low <= start).all() and (start < high).all()):
        raise InputError(f"`start` is not on it: {span}")

    for lines in (values, values.T):  # A gap of one cell is bridged.
        lines[1:-1] = np.where(np.isnan(lines[1:-1]), (lines[:-2] + lines[2:]) / 2, lines[1:-1])
    surveyed, cells = np.isfinite(values), ((start - survey.corner) / survey.cell)[::-1]
    if not surveyed[tuple((cells + 0.5).astype(int))]:
        raise InputError(
            f"the start at {start[0]:.10g}, {start[1]:.10g} is in a gap; give another `start`: {span}"
        )
    if not surveyed.all():
        values = values[tuple(distance_transform_edt(~surveyed, return_distances=False, return_indices=True))]
    heights = _frozen(-values if kind == "depth" else values, np.float32)
    height = float(map_coordinates(heights, cells[:, None], float, order=1, mode="nearest")[0])
    x, y = (survey.corner - start).tolist()
    digest = hashlib.sha256(heights.tobytes() + surveyed.tobytes() + repr((x, y, survey.cell)).encode())
    return Site(
        heights, _frozen(surveyed, bool), (x, y), survey.cell, height, digest.hexdigest(), kind != "height"
    )


def _seems_degrees(values: np.ndarray, low: Array, high: Array, has_origin: bool) -> bool:
    """Read as metres, such a map would be tiny, or a cliff. Hardly any lies at 0 N, 0 E."""
    if (np.maximum(-low, high) > (361, 91)).any():
        return False
    cell, steps = (
        (high - low).min() / max(values.shape),
        np.abs(np.r_[np.diff(values).ravel(), np.diff(values.T).ravel()]),
    )
    is_cliff = np.isfinite(steps).any() and np.nanmean(steps) > (high - low)[0] / values.shape[1]
    return bool(is_cliff or cell < 1e-3 or (not has_origin and ((high - low).max() < 2 or cell < 5e-3)))
