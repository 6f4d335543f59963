from dataclasses import replace

import pytest
from builds import BUILDS, write_urdf


@pytest.fixture
def quadruped(tmp_path):
    """Writes the URDF of a named build, with changes."""
    return lambda name, **changes: write_urdf(replace(BUILDS[name], **changes), tmp_path)
