import pytest

from bathypod.errors import InputError
from bathypod.settings.model import load_settings
from bathypod.settings.rewrite import rewrite

TEXT = "urdf: motor\nwater:\n  depth: 30 m  # the quay, 4 °C\n  density: 1e3\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "a.yaml").write_text(TEXT, encoding=encoding, newline="\r\n")
    water = load_settings(tmp_path / "a.yaml").water
    assert (water.depth, water.density) == (30, 1000)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT + "  depth: 2\n", "line 5: the key 'depth' is repeated"),
        (TEXT + "  curent: [1, 0, 0]\n", "water.curent: unknown key; did you mean 'current'"),
        (TEXT + "\tdrag_scale: 2\n", "spaces, not tabs"),
        (TEXT + "seabed: {k_pz: 4 kg}", "seabed.k_pz: 'kg' has the wrong dimension"),
        (TEXT + "seabed: {friction: -1}", "seabed.friction: should be greater than or equal to 0"),
        (TEXT + "seabed: {friction: yes}", "seabed.friction: expected a number"),
        (TEXT + "format: 2", "needs a newer Bathypod"),
        ("", "the file is empty"),
        ("a: " + "[" * 5000, "too deep"),
        ("#" * 300_000, "over the limit of 256 KiB"),
    ],
    ids=range(10),
)
def test_an_error_names_the_file_the_key_and_the_cause(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"mine\.yaml: .*{message}"):
        load_settings(tmp_path / "mine.yaml")


def test_an_override_reaches_a_list_item_by_name_and_leaves_the_rest():
    pairs = load_settings("chain", ["pairs.tri.e0=40 mm"]).pairs
    assert [pair.e0 for pair in pairs] == pytest.approx([0.01, 0.01, 0.01, 0.04])


def test_a_rewritten_file_keeps_its_comments_and_finds_its_urdf_from_another_folder(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "robot.urdf").touch()
    (tmp_path / "a.yaml").write_text(TEXT.replace("motor", "robot.urdf"))
    rewrite(tmp_path / "a.yaml", tmp_path / "out/b.yaml", {"gait.trot.lift": 0.2}, ["water.density=990"])
    settings = load_settings(tmp_path / "out/b.yaml")
    assert (settings.urdf, settings.gait.trot.lift, settings.water.density) == ("../robot.urdf", 0.2, 990)
    assert "# the quay, 4 °C" in (tmp_path / "out/b.yaml").read_text()
