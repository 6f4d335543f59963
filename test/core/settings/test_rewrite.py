from bathypod.settings.model import load_settings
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
