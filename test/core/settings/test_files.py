import pytest

from bathypod.base.errors import InputError
from bathypod.settings.model import load_settings
from bathypod.settings.rewrite import rewrite

TEXT = "urdf: motor\nwater:\n  depth: 30 m  # the quay, 4 °C\n  density: 1e3\n"
SPRING = (
    "muscle_types:\n  thin: {{diameter: 2 mm, braid_angle: 20 deg, max_contraction: {}, max_pressure: {}}}"
)


def nested(leaf, branch):
    """Ten levels of aliases, each of which names the one below nine times."""
    levels = [leaf, *(branch.format(", ".join([f"*a{level}"] * 9)) for level in range(9))]
    return "gravity:\n" + "".join(f"  a{level}: &a{level} {text}\n" for level, text in enumerate(levels))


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
        (TEXT + "format: 3", "needs a newer Bathypod"),
        ("", "the file is empty"),
        ("a: " + "[" * 600, "too deep"),
        (nested("[x, x]", "[{}]"), "aliases .* limit of 1024 KiB"),
        (nested("{k: x}", "{{<<: [{}]}}"), "aliases .* limit of 1024 KiB"),
        ("a: &a " + "x" * 100_000 + "\nb: [" + "*a, " * 1000 + "]", "aliases .* limit"),
        ("gravity: &a [*a]", "aliases .* limit"),
        ("gravity: !!int heavy", "expected a number"),
        ("valves: {deadband: 5}", "valves.deadband: 5 would be pascals"),
        (SPRING.format("[[3 bar, 0.2]]", 600), "max_pressure: 600 would be pascals"),
        (SPRING.format("[[300, 0.17], [400, 0.2]]", "6 bar"), "300 would be pascals"),
        (SPRING.format("[[300, 0.17], [0.4 MPa, 0.2]]", "6 bar"), "300 would be pascals"),
        ("#" * 300_000, "over the limit of 256 KiB"),
    ],
    ids=lambda value: value[-30:],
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


def test_a_type_in_bare_pascals_as_fit_gives_it_in_json_still_opens(tmp_path):
    (tmp_path / "a.yaml").write_text(SPRING.format("[[2400.0, 0.1], [500000.0, 0.2]]", 500000.0))
    assert load_settings(tmp_path / "a.yaml").muscle_types["thin"].max_contraction == (
        (2400, 0.1),
        (5e5, 0.2),
    )


@pytest.mark.parametrize("pressure", ["400", "4", "60", "1500", "0.4mPa"])
def test_an_option_refuses_a_pressure_whose_unit_is_in_doubt(bathypod, pressure):
    for command in (
        ("stability", "chain", "--pressure", f"tri={pressure}"),
        ("stability", "chain", "--set", f"pairs.tri.pressure={pressure}"),
        ("bellows", "bellows", "--pressures", f"{pressure},0,0"),
    ):
        outcome = bathypod(*command)
        assert (outcome.code, "pascals" in outcome.err) == (2, True)


def test_a_low_pressure_with_its_unit_is_taken(bathypod):
    answer = bathypod("stability", "chain", "--set", "pairs.tri.pressure=400 Pa", "--json").json
    assert min(muscle["pressure"] for muscle in answer["muscles"]) == 400
