"""The default robot in a current, on a slope and on rough ground."""

import numpy as np
import pytest

from bathypod.experiments.walk import walk
from bathypod.settings.bundled import DEFAULT_ROBOT


@pytest.mark.parametrize("sea", ["water.current=[0, 0.1, 0]", "seabed.slope=10 deg", "seabed.roughness=3 cm"])
def test_it_keeps_its_course_and_most_of_its_speed(sea):
    result = walk(DEFAULT_ROBOT, 0.2, duration=24, overrides=[sea], series=True)
    assert result.speed > 0.12
    assert abs(np.mean(result.series["yaw"][1200:])) < 0.05
    assert result.min_margin > 1
