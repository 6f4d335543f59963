"""What a survey's coordinate reference system says: how its x and y lie on the ground, and what its values are."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bathypod.base.errors import InputError
from bathypod.base.records import Array
from bathypod.settings.survey.grid import Meaning, Survey, meaning_of
from bathypod.settings.survey.rasters import gdal, upright

_TRUE_SCALE = 2e-3
"""A projection that is this close to the ground's scale, as UTM is within its zone, is taken as it is."""
_EARTH_CENTRED = "EPSG:4978"


@dataclass(frozen=True)
class ReferenceSystem:
    unit: float | None
    """The metres in one unit of x and y. It is None for degrees."""
    crs: Any = None
    """Rasterio's, if the system is tied to the Earth."""
    meaning: Meaning | None = None
    value_unit: float | None = None

    def ground_scale(self, place: Array) -> Array:
        """Returns the matrix that turns a step from `place` into metres along the map's x, and to the left of that."""
        nominal = (self.unit or 0.0) * np.eye(2)
        if not self.crs:
            return nominal
        step = 1 / self.unit if self.unit else 1e-5
        with gdal("its start cannot be found on the Earth; check its `crs`"):
            from rasterio.warp import transform

            x, y = (place + step * np.array([(0, 0), (1, 0), (0, 1)])).T
            points = np.transpose(transform(self.crs, _EARTH_CENTRED, x, y, np.zeros(3)))
            ahead, aside = (points[1:] - points[0]) / step
            along = ahead / np.linalg.norm(ahead)
            left = np.cross(points[0] / np.linalg.norm(points[0]), along)
        scale = np.array([[ahead @ along, aside @ along], [0.0, aside @ left]])
        if not np.isfinite(scale).all():
            raise InputError("its start cannot be found on the Earth; check its `crs`")
        if abs(scale[0, 1]) <= _TRUE_SCALE * scale[0, 0]:
            scale[0, 1] = 0.0
        return nominal if np.abs(scale - nominal).max() < _TRUE_SCALE * scale[0, 0] else scale


def reference_system(text: str) -> ReferenceSystem:
    """Reads an EPSG code, such as `EPSG:2263+6360`, or well-known text."""
    with gdal(f"'{text:.40}' is not a known coordinate system") as rasterio:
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
    with gdal("it cannot be projected") as rasterio:
        return upright(survey.values, rasterio.Affine(*np.c_[steps, corner - steps.sum(axis=1) / 2].flat))
