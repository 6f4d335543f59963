from functools import cache

import numpy as np
import pytest

from bathypod.robot.description import load_robot
from bathypod.stability.statics import Statics


@pytest.fixture(scope="session")
def example():
    """The example chain's statics and pressures, with pressures in MPa."""
    load = cache(load_robot)

    def build(*overrides, angles=None, **megapascals):
        robot = load("chain", overrides)
        statics = Statics(robot, robot.chains["chain"], robot.stand if angles is None else np.array(angles))
        return statics, robot.muscles.pressures_with((name, 1e6 * p) for name, p in megapascals.items())

    return build
