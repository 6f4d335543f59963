import pytest

from bathypod.settings.bundled import find_file
from bathypod.settings.model import load_settings
from bathypod.settings.overrides import ABSENT
from bathypod.settings.rewrite import rewrite


def test_a_change_reaches_one_user_of_an_anchor_and_replaces_only_its_own_comment(tmp_path):
    source, target = tmp_path / "in.yaml", tmp_path / "out.yaml"
    source.write_text(
        "gait:\n  u0: 1.4  # paper\n  # About tau1.\n  tau1: 0.15  # paper\n"
        "  trot: &low {lift: 0.1}\n  walk: *low\n  pace: {<<: *low, duty: 0.5}\n  bound: *low\n"
    )
    rewrite(source, target, {"gait.u0": 1.0, "gait.trot.lift": 0.2, "gait.bound.lag": 1e-05}, note="tuned")
    gait = load_settings(target).gait
    assert (gait.trot.lift, gait.walk.lift, gait.pace.lift, gait.bound.lift) == (0.2, 0.1, 0.1, 0.1)
    assert (gait.walk.lag, gait.bound.lag) == (0.1, 1e-5)
    assert "u0: 1.0  # tuned\n  # About tau1.\n  tau1: 0.15  # paper\n" in target.read_text()


@pytest.mark.parametrize(
    ("name", "encoding", "newline"),
    [("muscle", "utf-8", "\n"), ("chain", "utf-8-sig", "\r\n"), ("bellows", "utf-16", "\r\n")],
)
def test_what_is_not_changed_stays_as_it_was_typed(tmp_path, name, encoding, newline):
    text = find_file(name).read_text()
    (file := tmp_path / "mine.yaml").write_text(text, encoding, newline=newline)
    rewrite(file, file, {"sensors.delay": 0.25})
    assert file.read_bytes().decode() == text + "\nsensors:\n  delay: 0.25\n"


def test_comments_around_a_changed_list_stay(tmp_path):
    text = "format: 2\nwater:\n  current:\n    - 1  # east\n    - 0\n    - 0\n  # At the quay.\n  depth: 5\n"
    text += "\n# Mine.\ngravity:   9.8\n"
    (file := tmp_path / "mine.yaml").write_text(text)
    rewrite(file, file, {"water.current": [2, 0, 0]})
    assert file.read_text() == text.replace("- 1", "- 2")


def test_a_low_pressure_is_written_with_its_unit(tmp_path):
    rewrite(find_file("chain"), tmp_path / "low.yaml", {"pairs.tri.pressure": 400.0})
    assert load_settings(tmp_path / "low.yaml").pairs[3].pressure == 400


def test_settings_are_saved_with_the_overrides_that_they_were_given_on_the_way(tmp_path):
    given = {"water.density": 1000, "muscles.lf_hip_flexor.rest_length": "280 mm", "stand.lf_hip": 0.5}
    settings = load_settings("muscle", given).overridden(changes={"lie.lf_hip": ABSENT, "valves.supply": 5e5})
    rewrite(settings, tmp_path / "mine.yaml", {"water.depth": 3.0})
    wanted = settings.overridden("water.depth=3")
    assert load_settings(tmp_path / "mine.yaml").model_dump() == wanted.model_dump()
    saved = (tmp_path / "mine.yaml").read_text()
    assert "# Each leg has a hip pair" in saved
    assert "density: 1000\n" in saved
