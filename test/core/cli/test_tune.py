import pytest

from bathypod.settings.model import load_settings

ONLY_THE_TROT = [f"--set=gait.{name}={{}}" for name in ("walk", "pace", "bound")]
QUICKLY = ["--runs=20", "--jobs=1", "--set=sim.dt=5ms", *ONLY_THE_TROT]


def test_a_tuned_file_is_faster_and_meets_its_commands(bathypod, tmp_path):
    path = tmp_path / "fast.yaml"
    answer = bathypod("tune", "motor", "-o", path, *QUICKLY, "--set=gait.trot.lift=0.13", "--json").json
    assert load_settings(path).gait.trot.lift == 0.13
    top = answer["after"]["speed"]
    assert top > max(0.5, answer["before"]["speed"])
    assert answer["after"]["torque_use"] < 1
    assert "half the step" in [trial["trial"] for trial in answer["trials"]]
    assert load_settings(path).gait.u0 == answer["changes"]["gait.u0"]
    for speed, promised in ((top, 0.05), (top / 2, 0.1), (0.15, 0.15)):
        walked = bathypod("walk", path, "--speed", speed, "--dt", "1.3 ms", "--duration", 16, "--json").json
        assert walked["speed"] == pytest.approx(speed, rel=promised)
    assert "--force" in bathypod("tune", "motor", "-o", path).err


def test_irregular_strides_are_never_the_answer(bathypod, tmp_path):
    pinned = {"u0": 2, "trot.tempo": 1.5, "trot.lift": 0.14, "trot.duty": 0.45, "trot.lag": 0.1}
    ranges = [f"--vary=gait.{key}={value}:{value}" for key, value in pinned.items()]
    outcome = bathypod("tune", "motor", "-o", tmp_path / "out.yaml", "--runs", 1, "-j1", *ranges)
    assert outcome.code == 1
    assert "irregular" in outcome.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--for", "air"], "no muscles"),
        (["--for", "enrgy"], "did you mean 'energy'"),
        (["--speed", "0.3"], "--for energy"),
        (["--for", "energy", "--speed", "0"], "above zero"),
        (["--vary", "gait.u0=1"], "KEY=LOW:HIGH"),
        (["--vary", "gait.u0=2:1"], "lower end first"),
        (["--vary", "gait.trot.lif=0.1:0.2"], "did you mean 'lift'"),
        (["--jobs", "2", "--scheduler", "unused"], "does not go with"),
    ],
)
def test_bad_input_is_refused_with_its_cause(bathypod, tmp_path, arguments, message):
    outcome = bathypod("tune", "motor", "-o", tmp_path / "out.yaml", *arguments)
    assert outcome.code == 2
    assert message in outcome.err


@pytest.mark.parametrize("command", [("tune", "--runs=1", "-j1"), ("calibrate-gait", "--gait=trot", "-j1")])
def test_a_walk_that_the_gate_stopped_is_no_result(bathypod, tmp_path, command):
    fault = "--set=sim.faults=[{kind: lost_ticks, start: 1 s, share: 0.8}]"
    outcome = bathypod(*command, "motor", fault, "-o", tmp_path / "out.yaml")
    assert (outcome.code, list(tmp_path.iterdir())) == (1, [])
    assert "The safety gate stopped it" in outcome.err


def test_an_output_that_cannot_be_written_is_refused_before_the_search(bathypod, tmp_path, monkeypatch):
    monkeypatch.delattr("bathypod.studies.tuning.tuner._Tuner.tune")
    (tmp_path / "file").touch()
    outcome = bathypod("tune", "motor", "-j1", "-o", tmp_path / "file" / "out.yaml")
    assert (outcome.code, "cannot write" in outcome.err) == (2, True)
