"""A file is written whole or not at all, and a folder holds the results of one run."""

import os
import resource
from contextlib import contextmanager
from pathlib import Path

import pytest
import trimesh

from bathypod.base.errors import InputError
from bathypod.base.files import protected_inputs, write_text
from bathypod.base.outputs import claim_file, results_folder


@contextmanager
def room_for(size):
    """As on a full disk, a write fails part of the way through."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir() if not file.name.endswith("-results")}


def fill(folder, files, then=None):
    for name, text in files.items():
        (folder / name).write_text(text)
    if then:
        raise then


def test_a_write_that_fails_leaves_the_old_file_and_names_it(tmp_path):
    fill(tmp_path, {"robot.yaml": "old"})
    with pytest.raises(InputError, match=r"cannot write .*robot\.yaml"), room_for(100):
        write_text(tmp_path / "robot.yaml", "new" * 100)
    assert contents(tmp_path) == {"robot.yaml": "old"}


def test_a_link_stays_a_link_and_its_file_keeps_its_permissions(tmp_path):
    file, link = tmp_path / "file", tmp_path / "link"
    file.touch(0o600)
    link.symlink_to(file)
    write_text(link, "new")
    assert (link.is_symlink(), file.read_text(), file.stat().st_mode & 0o777) == (True, "new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_text(claim_file(pipe, force=False), "text")
        assert reader.read() == "text"


def test_a_place_that_cannot_be_written_is_refused_before_the_work(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot write"):
        claim_file(tmp_path / "file" / "robot.yaml", force=False)
    with pytest.raises(InputError, match="cannot write"), room_for(0):
        claim_file(tmp_path / "robot.yaml", force=False)


OLD = {"bag": "old", "plot.png": "old", "notes": "mine"}


def save(folder, command, files):
    with results_folder(folder, True, command) as draft:
        fill(draft, files)


def test_new_results_replace_what_the_command_wrote_and_nothing_else(tmp_path, caplog):
    save(tmp_path, "design", {"joints-1.png": "old", "joints-2.png": "old", "parts.csv": "old"})
    save(tmp_path, "walk", {"path.png": "walk"})
    fill(tmp_path, {"joints-photo.png": "mine", "layout.png": "mine", "parts.csv": "with prices"})
    save(tmp_path, "design", {"joints-1.png": "new", "layout.png": "new", "parts.csv": "new"})
    assert contents(tmp_path) == {
        **{"joints-1.png": "new", "layout.png": "new", "parts.csv": "new", "path.png": "walk"},
        **{"joints-photo.png": "mine", "layout.kept-1.png": "mine", "parts.kept-1.csv": "with prices"},
    }
    assert "kept as parts.kept-1.csv" in caplog.text


@pytest.mark.parametrize(("before", "after"), [(OLD, OLD), ({}, {"bag": "new"})])
def test_an_interrupted_run_leaves_the_files_of_one_run(tmp_path, before, after):
    fill(tmp_path, before)
    with pytest.raises(KeyboardInterrupt), results_folder(tmp_path, True, "walk") as draft:
        fill(draft, {"bag": "new"}, then=KeyboardInterrupt)
    assert contents(tmp_path) == after


@pytest.mark.parametrize("moves", range(1, 7))
def test_an_interruption_between_the_moves_puts_the_old_results_back(tmp_path, monkeypatch, moves):
    save(tmp_path, "walk", {"bag": "old"})
    fill(tmp_path, {"plot.png": "old", "notes": "mine"})
    replace, done = Path.replace, []

    def interrupted(source, target):
        done.append(replace(source, target))
        if len(done) == moves:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        save(tmp_path, "walk", {"bag": "new", "plot.png": "new"})
    assert contents(tmp_path) == OLD


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A body whose file names a height map and a xacro, which includes another that names a mesh."""
    monkeypatch.chdir(tmp_path)
    robot = '<robot name="b" xmlns:xacro="http://www.ros.org/wiki/xacro">{}</robot>'
    link = (
        '<link name="b"><inertial><mass value="2"/><inertia ixx=".01" iyy=".01" izz=".01" ixy="0" ixz="0" iyz="0"/>'
        '</inertial><collision><geometry><mesh filename="hull.stl"/></geometry></collision></link>'
    )
    texts = {
        "body.yaml": "urdf: body.xacro\nseabed: {height_map: {file: site.xyz, values: depth}}\n",
        "body.xacro": robot.format('<xacro:include filename="part.xacro"/>'),
        "part.xacro": robot.format(link),
        "site.xyz": "".join(f"{x} {y} 6\n" for x in range(-5, 6) for y in range(-5, 6)),
    }
    fill(tmp_path, texts)
    trimesh.creation.box((0.1, 0.1, 0.1)).export("hull.stl")
    Path("soft.csv").symlink_to("site.xyz")
    Path("hard.csv").hardlink_to("body.yaml")
    Path("sub").mkdir()
    return {file: file.read_bytes() for file in tmp_path.iterdir() if file.is_file()}


@pytest.mark.parametrize("name", ["part.xacro", "hull.stl", "sub/../site.xyz", "soft.csv", "hard.csv"])
def test_an_input_is_never_an_output(bathypod, project, name):
    refused = bathypod("drop", "body.yaml", "--duration", 0.1, "--csv", name, "--force")
    assert (refused.code, "is an input" in refused.err) == (2, True)
    assert {file: file.read_bytes() for file in project} == project


def test_a_file_that_is_read_only_after_the_claim_is_kept_too_but_one_to_update_is_written(tmp_path):
    fill(tmp_path, {"weights.csv": "old", "robot.yaml": "old"})
    weights, robot = tmp_path / "weights.csv", tmp_path / "robot.yaml"
    with protected_inputs():
        write_text(claim_file(robot, True, updates=robot), robot.read_text() + " and new")
        claim_file(weights, True).read_text()
        with pytest.raises(InputError, match="is an input"):
            write_text(weights, "new")
        with pytest.raises(InputError, match="two of the outputs"):
            claim_file(robot, True)
    assert contents(tmp_path) == {"weights.csv": "old", "robot.yaml": "old and new"}
