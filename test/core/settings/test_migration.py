import json

import pytest

from bathypod.base.errors import InputError
from bathypod.recording.provenance import provenance_of, read_provenance
from bathypod.settings.model import load_settings
from bathypod.settings.rewrite import rewrite
from bathypod.studies.study import Study

STORED = """urdf: motor
water:
  waves: {height: 0.6 m, period: 6 s}  # a swell
seabed: {height_map: site.xyz}
valves: {channels: {knee: {nominal_flow: 120Nl/min}}}
"""


def meaning(settings):
    flow = settings.valves.channels["knee"].nominal_flow
    return settings.water.waves.spectrum, pytest.approx(settings.start_depth), pytest.approx(flow)


def site(folder, heading, value):
    rows = "".join(f"{x} {y} {value}\n" for x in (-20, 0, 20) for y in (-20, 0, 20))
    (folder / "site.xyz").write_text(heading + rows)


@pytest.fixture
def stored(tmp_path):
    site(tmp_path, "", -2)
    (tmp_path / "old.yaml").write_text(STORED)
    return tmp_path / "old.yaml"


@pytest.mark.parametrize("head", ["", "format: 1\n"])
def test_a_stored_file_keeps_its_meaning_when_read_and_when_saved_again(stored, head):
    stored.write_text(head + STORED)
    rewrite(stored, new := stored.with_name("new.yaml"), {"gait.u0": 1.0})
    assert meaning(load_settings(stored)) == meaning(load_settings(new)) == ("regular", 12, 0.002)
    assert all(kept in new.read_text() for kept in ("format: 2\n", "# a swell"))


@pytest.mark.parametrize(("heading", "depth"), [("x y depth\n", 2), ("x y elevation\n", 8), ("x y z\n", 8)])
def test_a_stored_map_held_heights_unless_its_heading_said_depth(stored, heading, depth):
    site(stored.parent, heading, 2)
    assert load_settings(stored).start_depth == pytest.approx(depth)


def test_a_map_that_the_first_format_refused_is_not_taken_for_heights(stored):
    site(stored.parent, "", 6)
    with pytest.raises(InputError, match="values"):
        load_settings(stored)


def test_an_override_and_a_new_file_must_say_which_waves_are_meant(stored):
    assert load_settings(stored, ["water.waves.height=1"]).water.waves.spectrum == "regular"
    with pytest.raises(InputError, match=r"water\.waves\.spectrum: is missing"):
        load_settings(stored, ["water.waves={height: 0.6 m, period: 6 s}"])
    stored.write_text("format: 2\n" + STORED)
    with pytest.raises(InputError, match=r"water\.waves\.spectrum: is missing"):
        load_settings(stored)


def test_a_bag_keeps_the_meaning_of_the_format_in_which_it_was_recorded(stored, tmp_path):
    stored.write_text("urdf: motor\n")
    new = load_settings(stored, ["valves.supply_flow=120 Nl/min"])
    recorded = json.loads(provenance_of(new, lockstep=True).model_dump_json())
    assert load_settings(read_provenance(json.dumps(recorded)).unpack(tmp_path)).valves == new.valves
    del recorded["settings"]["format"]
    recorded["settings"]["water"] = {"waves": {"height": "0.6", "period": "6"}}
    old = load_settings(read_provenance(json.dumps(recorded)).unpack(tmp_path))
    assert (old.water.waves.spectrum, old.valves.supply_flow) == ("regular", pytest.approx(0.002))


def test_a_bag_keeps_a_tank_that_a_file_may_no_longer_give_in_cubic_feet(tmp_path):
    recorded = provenance_of(load_settings("motor", ["valves.tank={volume: 538 L, pressure: 200 bar}"]), True)
    recorded.settings["valves"]["tank"]["volume"] = "19 ft3"
    assert load_settings(recorded.unpack(tmp_path)).valves.tank.volume == pytest.approx(0.538)


@pytest.mark.parametrize(
    "text",
    [
        "set: {water.waves: {period: 6}, seabed.height_map: site.xyz}\n"
        "grid: {water.waves.height: [0, 0.6], FLOW: {start: 60 Nl/min, stop: 120 NL/min, count: 2}}",
        "set: {seabed.height_map.file: site.xyz, FLOW: 120 Nl/min}\n"
        "grid: {water.waves: [{height: 0}, {height: 0.6, period: 6}]}",
    ],
)
def test_a_stored_study_keeps_its_meaning(stored, text):
    stored.write_text("format: 2\nurdf: motor\n")
    text = text.replace("FLOW", "valves.channels.knee.nominal_flow")
    (file := stored.with_name("study.yaml")).write_text(f"robot: old.yaml\nexperiment: settle\n{text}")
    study = Study(file)
    assert meaning(study.job(len(study.grid) - 1).robot.settings) == ("regular", 12, 0.002)


def test_a_stored_study_leaves_its_robots_spectrum_and_a_new_one_must_give_one(stored):
    stored.write_text("urdf: motor\nwater: {waves: {period: 6, spectrum: jonswap}}\n")
    text = "experiment: settle\nset: {water.waves.period: 5}\ngrid: {water.waves.height: [0.5]}\n"
    (file := stored.with_name("study.yaml")).write_text(f"robot: old.yaml\n{text}")
    assert Study(file).job(0).robot.settings.water.waves.spectrum == "jonswap"
    file.write_text(f"format: 2\nrobot: motor\n{text}")
    with pytest.raises(InputError, match="spectrum: is missing"):
        Study(file)
