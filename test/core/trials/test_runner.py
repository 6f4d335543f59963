import subprocess
import sys
from functools import partial

import pytest

import bathypod
from bathypod.trials.runner import Runner, source_hash

SCRIPT = """import bathypod
print(bathypod.measure_envelope("motor", {"seabed.friction": 0.25}, gaits="trot", jobs=2).gaits)
"""


def test_a_script_with_no_main_guard_gets_from_two_workers_what_one_gives(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    alone = bathypod.measure_envelope("motor", {"seabed.friction": 0.25}, gaits="trot", jobs=1)
    assert (done.stdout, done.stderr) == (f"{alone.gaits}\n", "")


def test_one_worker_does_nothing_ahead_and_no_job_twice():
    asked, known = [], {}
    answers = [
        Runner(1).first(keys, lambda key: partial(asked.append, key), known) for keys in ("abc", "bc", "a")
    ]
    assert (asked, len(answers)) == (["a", "b"], 3)


def test_progress_rises_and_ends_at_one_though_there_are_more_jobs_than_expected():
    shares = []
    with Runner(1, progress=shares.append) as runner:
        runner.expect(4)
        assert runner.run(partial(abs, -number) for number in range(9)) == list(range(9))
    assert shares == sorted(set(shares))
    assert (shares[:3], shares[-1]) == ([0, 0.25, 0.5], 1)


@pytest.mark.parametrize("jobs", [0, -1, 1.5, "2"])
def test_a_number_of_workers_that_cannot_be_is_refused(jobs):
    with pytest.raises(bathypod.InputError, match="jobs should be a whole number"):
        bathypod.import_robot("servo", jobs=jobs)


def test_the_source_hash_changes_with_any_module_and_not_with_its_place(tmp_path):
    def digest(version, gravity):
        (tmp_path / version / "sim").mkdir(parents=True)
        (tmp_path / version / "sim" / "step.py").write_text(f"GRAVITY = {gravity}\n")
        return source_hash(tmp_path / version)

    assert digest("first", 9.81) == digest("second", 9.81) != digest("third", 1.62)
