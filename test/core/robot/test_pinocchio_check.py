import sys

import pytest

from bathypod.base.errors import ComputationError
from bathypod.robot import check_pinocchio


def test_a_pinocchio_in_a_ros_install_is_named_before_it_can_crash(tmp_path, monkeypatch):
    packages = tmp_path / "lib/python3.12/site-packages"
    (packages / "pinocchio").mkdir(parents=True)
    (packages / "pinocchio/__init__.py").touch()
    (tmp_path / "local_setup.sh").touch()
    monkeypatch.syspath_prepend(packages)
    monkeypatch.delitem(sys.modules, "pinocchio", raising=False)
    with pytest.raises(ComputationError, match="apt remove"):
        check_pinocchio()
