from functools import partial

import pytest

import bathypod
from bathypod.trials import runner
from bathypod.trials.runner import Runner, source_hash


def test_workers_that_run_ahead_and_finish_out_of_order_find_what_one_does(monkeypatch):
    def backwards(jobs, _):
        done.extend(answers := [runner._do_packed(*job) for job in jobs])
        return answers[::-1]

    def envelope(jobs):
        return bathypod.measure_envelope(
            "motor", {"seabed.friction": 0.25, "sim.dt": "5 ms"}, gaits="trot", jobs=jobs
        )

    done = []
    monkeypatch.setattr(runner, "_in_processes", backwards)
    assert envelope(2).gaits == envelope(1).gaits
    assert {number for number, _ in done} == {0, 1}


def test_one_worker_does_nothing_ahead_and_no_job_twice():
    asked, known = [], {}
    answers = [
        Runner(1).first(keys, lambda key: partial(asked.append, key), known) for keys in ("abc", "bc", "a")
    ]
    assert (asked, len(answers)) == (["a", "b"], 3)


def test_progress_rises_and_ends_at_one_though_there_are_more_jobs_than_expected():
    shares = []
    with Runner(1, progress=shares.append) as workers:
        workers.expect(4)
        assert workers.run(partial(abs, -number) for number in range(9)) == list(range(9))
    assert shares == sorted(set(shares))
    assert (shares[:3], shares[-1]) == ([0, 0.25, 0.5], 1)


@pytest.mark.parametrize("jobs", [0, -1, 1.5, "2"])
def test_a_number_of_workers_that_cannot_be_is_refused(jobs):
    with pytest.raises(bathypod.InputError, match="jobs should be a whole number"):
        bathypod.import_robot("servo", jobs=jobs)


def test_a_worker_with_another_version_does_no_job():
    with pytest.raises(bathypod.ComputationError, match="another version"):
        runner._do_packed(0, runner.pack(partial(abs, -1)), version="another")


def test_the_source_hash_changes_with_any_module_and_not_with_its_place(tmp_path):
    def digest(version, gravity):
        (tmp_path / version / "sim").mkdir(parents=True)
        (tmp_path / version / "sim" / "step.py").write_text(f"GRAVITY = {gravity}\n")
        return source_hash(tmp_path / version)

    assert digest("first", 9.81) == digest("second", 9.81) != digest("third", 1.62)
