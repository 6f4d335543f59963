"""`bathypod import`, and then `bathypod walk` on what it wrote."""

import re
from pathlib import Path

import numpy as np
import pytest

from bathypod import walk
from bathypod.base.results import answer_of
from bathypod.devices.signals import Commands
from bathypod.importing.balance import balance
from bathypod.importing.importer import import_with
from bathypod.robot.description import load_robot
from bathypod.sim.simulator import Simulator
from bathypod.trials.runner import Runner

COARSE = {"sim.dt": "5 ms"}
"""A longer step makes the many walks of an import quicker. The example's import takes the usual one."""


@pytest.fixture
def imported(tmp_path):
    """Imports a URDF in its own gait alone, and returns the findings and the robot as loaded from its file."""

    def run(urdf):
        result = import_with(Runner(1), urdf, COARSE, every_gait=False)
        result.save(tmp_path / "out" / "robot.yaml")
        return answer_of(result), assert_walks(tmp_path / "out" / "robot.yaml")

    return run


def assert_walks(file):
    walked = walk(robot := load_robot(file, {"sim.dt": "2 ms"}), 0.15, duration=15)
    assert walked.speed == pytest.approx(0.15, rel=0.1)
    assert abs(walked.heading_change) < 0.1
    return robot


@pytest.mark.parametrize("build", ["heavy", "sprawling", "meshes_tail_and_dummy_root"])
def test_quadrupeds_of_other_builds_walk(imported, quadruped, build):
    found, _ = imported(quadruped(build))
    assert found["ballast"] is None
    assert [foot[:5] for foot in found["feet"]] == ["part0", "part1", "part2", "part3"]


def test_a_floating_robot_gets_ballast_that_sinks_and_trims_it(imported, quadruped):
    urdf = quadruped("floating")
    before = urdf.read_bytes()
    found, robot = imported(urdf)
    bare, added = found["without_ballast"], found["ballast"]["mass"]
    assert bare["wet_weight"] < 0 < robot.wet_weight
    assert robot.mass == pytest.approx(bare["mass"] + added)
    assert 0 <= robot.volume - bare["volume"] < added / 11340
    assert np.abs(balance(robot).load_offset).max() < 0.005
    assert f"ADDED {added:g} kg" in robot.settings.source.read_text()
    assert urdf.read_bytes() == before


def test_a_robot_too_weak_to_stand_is_a_failure_that_says_so(bathypod, quadruped, tmp_path):
    pose = [f"--set=stand.to_part{leg}{j}={angle}" for leg in range(4) for j, angle in ((1, 0.7), (2, -1.4))]
    urdf = quadruped("dog", effort=0.05, density=4000)
    outcome = bathypod("import", urdf, "-o", tmp_path / "robot.yaml", "-j1", *pose)
    assert outcome.code == 1
    assert "effort limit" in outcome.err
    assert "FAILED" in (tmp_path / "robot.yaml").read_text()


def test_nothing_is_overwritten_or_written_for_bad_input(bathypod, quadruped, tmp_path):
    urdf, output = quadruped("meshes"), tmp_path / "robot.yaml"
    assert "end a robot file's name" in bathypod("import", urdf, "-o", urdf, "--force").err
    (tmp_path / "meshes" / "part21.stl").unlink()
    outcome = bathypod("import", urdf, "-o", output)
    assert (outcome.code, output.exists()) == (2, False)
    assert "link 'part21': the mesh" in outcome.err
    output.write_text("mine")
    assert "exists" in bathypod("import", "servo", "-o", output).err
    assert output.read_text() == "mine"


def test_a_robot_with_y_up_is_turned_walks_and_lies_down(imported, quadruped):
    found, robot = imported(quadruped("dog", rpy="-1.5707963 -1.5707963 0"))
    assert found["axes"] == {"forward": "z", "up": "y"}
    assert "TURNED" in found["notes"][0]
    assert [foot[:5] for foot in found["feet"]] == ["part0", "part1", "part2", "part3"]
    simulator = Simulator(robot)
    standing = simulator.root.position[2]
    for share in np.minimum(np.arange(600) / 300, 1):
        simulator.advance(Commands(robot.stand + share * (robot.lie - robot.stand)))
    assert simulator.root.position[2] < 0.45 * standing
    assert simulator.root.rpy[:2] == pytest.approx([0, 0], abs=0.05)


def test_placeholder_inertias_are_named(tmp_path, caplog):
    angles = {"thigh": 0.6, "shin": -1.2}
    pose = {f"stand.{leg}_{part}_j": angles[part] for leg in ("lf", "rf", "lh", "rh") for part in angles}
    urdf = Path(__file__).with_name("placeholder_inertia.urdf")
    result = import_with(Runner(1), urdf, COARSE | pose, every_gait=False)
    result.save(tmp_path / "r.yaml")
    assert result.walks
    assert "'lf_thigh'" in caplog.text
    assert "1000 kg m^2 on 40 g" in caplog.text
    assert "absurd" in (tmp_path / "r.yaml").read_text()


@pytest.mark.parametrize("is_declared", [True, False])
def test_a_knee_that_a_rod_drives_is_named_as_a_closed_linkage(bathypod, tmp_path, is_declared):
    text = (Path(__file__).parent / "rod_loop.urdf").read_text()
    (urdf := tmp_path / "a.urdf").write_text(text if is_declared else re.sub("<gazebo>.*</gazebo>", "", text))
    outcome = bathypod("import", urdf, "-o", tmp_path / "a.yaml")
    assert (outcome.code, "closed linkage" in outcome.err, "lf_" in outcome.err) == (2, True, True)
