"""Draws shaded quadrilaterals as seen from above and to one side."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from bathypod.vectors import Array

_LIGHT = np.array([0.3, -0.5, 0.81])


class Camera:
    def __init__(self, azimuth: float = -1.05, elevation: float = 0.33) -> None:
        towards = np.r_[
            np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)
        ]
        right = np.array([-np.sin(azimuth), np.cos(azimuth), 0.0])
        self._axes = np.array([right, np.cross(towards, right), towards])

    def project(self, points: Array) -> Array:
        """Right, up and towards the viewer."""
        return points @ self._axes.T

    def draw(self, axes: Axes, quads: Array, colours: Array) -> None:
        """Add the quadrilaterals that face the viewer, each with its RGB colour."""
        normals = np.cross(quads[:, 2] - quads[:, 0], quads[:, 3] - quads[:, 1])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        seen = self.project(quads)
        order = np.argsort(seen[:, :, 2].mean(axis=1))
        order = order[self.project(normals)[order, 2] > 0]
        shaded = colours[order] * (0.62 + 0.38 * normals[order] @ _LIGHT)[:, None]
        axes.add_collection(
            PolyCollection(list(seen[order, :, :2]), facecolors=shaded, edgecolors=shaded, linewidths=0.3),
            autolim=False,
        )
