import numpy as np
import pytest
from scipy.stats import qmc

from bathypod.settings.world import LinkSettings
from bathypod.water.buoyancy import submerged_part
from bathypod.water.hull import link_hulls
from bathypod.water.shapes import BOX, CYLINDER, SPHERE, Solid

HALVES = {BOX: [0.3, 0.2, 0.1], CYLINDER: [0.15, 0.15, 0.3], SPHERE: [0.2, 0.2, 0.2]}
CUBE = 2 * qmc.Sobol(3, seed=0).random_base2(17) - 1
INSIDE = {
    BOX: CUBE,
    CYLINDER: CUBE[np.linalg.norm(CUBE[:, :2], axis=1) < 1],
    SPHERE: CUBE[np.linalg.norm(CUBE, axis=1) < 1],
}


@pytest.mark.parametrize("kind", HALVES)
def test_the_wet_part_matches_a_count_of_points_at_any_orientation(kind):
    shape = Solid("link", kind, np.array(HALVES[kind]), np.eye(3), np.zeros(3))
    hull = link_hulls([shape], LinkSettings(), 1025.0)[0]
    points = INSIDE[kind] * shape.half
    random = np.random.default_rng(1)
    for up in [*np.eye(3), *-np.eye(3), [1e-9, 0, 1], [1, 1, 0], *random.normal(size=(12, 3))]:
        up = np.divide(up, np.linalg.norm(up))
        for level in (-0.5, -0.1, 0.0, 0.04, 0.1, 0.25, 0.5):
            wet = points @ up <= level
            fraction, centroid = submerged_part(hull, tuple(up), level)
            assert fraction == pytest.approx(wet.mean(), abs=2e-3)
            assert fraction * np.array(centroid) == pytest.approx(wet @ points / len(points), abs=3e-4)
