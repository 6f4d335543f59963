import sys
import threading
import time
import types
from typing import NamedTuple, TypedDict

import numba
import numpy as np
import pytest

from bathypod.base.compiled import allocating_kernel, bind, kernel
from bathypod.base.records import from_settings
from bathypod.base.stages import Stage, repeater


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Gives the files of a cache that starts empty, with when each was written."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return lambda: {file: file.stat().st_mtime_ns for file in tmp_path.glob("kernels/*.*")}


MODULE = """
from typing import NamedTuple
from bathypod.base.compiled import kernel

GRAVITY = 10.0

class Body(NamedTuple):
    mass: float
    volume: float

@kernel
def weight(mass):
    'Newtons.'
    return mass * GRAVITY

@kernel
def load(body):
    return weight(body.mass) + 1.0
"""


@pytest.mark.parametrize(
    ("old", "new", "answer", "is_cached"),
    [
        ("GRAVITY = 10.0", "# A comment.\n\nGRAVITY, UNUSED = 10.0, 3", 21, True),
        ("Newtons.", "In newtons.", 21, True),
        ("GRAVITY = 10.0", "GRAVITY = 2.0", 5, False),
        ("mass * GRAVITY", "mass + GRAVITY", 13, False),
        ("+ 1.0", "+ 2.0", 22, False),
        ("mass: float\n    volume: float", "volume: float\n    mass: float", 31, False),
    ],
)
def test_a_kernel_is_compiled_again_only_if_what_it_uses_has_changed(
    stored, monkeypatch, old, new, answer, is_cached
):
    for source in (MODULE, MODULE.replace(old, new)):
        module, before = types.ModuleType("edited"), stored()
        monkeypatch.setitem(sys.modules, "edited", module)
        exec(compile(source, __file__, "exec"), vars(module))
        result = module.load(module.Body(2.0, 3.0))
    assert (result, stored() == before) == (answer, is_cached)


def double(number):
    return 2 * number


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[: len(data) // 2], lambda data: data.replace(b"double", b"dabble")],
)
def test_a_damaged_cache_file_is_compiled_and_saved_again(stored, damage):
    kernel(double)(1.0)
    damaged = {file: damage(file.read_bytes()) for file in stored()}
    for file, data in damaged.items():
        file.write_bytes(data)
    assert kernel(double)(2.0) == 4
    assert all(file.read_bytes() != damaged[file] for file in damaged)
    mended = stored()
    assert (kernel(double)(3.0), stored()) == (6, mended)


class Inner(NamedTuple):
    counts: np.ndarray
    is_on: bool


class Outer(NamedTuple):
    gain: float
    inner: Inner
    spare: np.ndarray


@kernel
def count(inner):
    counts, is_on = inner
    counts[0] += is_on
    return counts[0]


@allocating_kernel
def count_both(outer):
    total = count(outer.inner)
    for step in range(3):
        total += count(Inner(outer.spare[step:], step != 1))
    return outer.gain * total * outer.spare


def test_named_tuples_of_arrays_reach_a_kernel_whole_however_they_are_passed():
    for run in (
        count_both,
        lambda outer: bind(count_both, outer)(),
        numba.njit(lambda outer: count_both(outer)),
    ):
        outer = Outer(2.0, Inner(np.array([10.0]), True), np.array([1.0, 2.0, 3.0]))
        assert run(outer).tolist() == [2 * (11 + 2 + 2 + 4) * each for each in (2, 2, 4)]


def add_into(parts, flag, step):
    """Returns whether the count has passed ten."""
    parts[0][0] += step * parts[1][0]["gain"] if flag else 0.0
    return parts[0][0] > 10


@pytest.mark.usefixtures("stored")
def test_bound_kernels_and_stages_work_on_the_callers_arrays_and_return_to_python_when_asked():
    """They rest on inner parts of Numba, so this is the test that an upgrade would fail."""
    for _ in ("compiled", "from the cache"):
        add, (fast, slow), seen = kernel(add_into), np.zeros((2, 1)), []
        gains = np.array([(2.0,)], [("gain", float)])
        assert bind(add, (fast, gains), True, then=(0.0,))(1.5) is False
        stages = [
            Stage(bind(add, (fast, gains), True, 2.0), lambda seen=seen, fast=fast: seen.append(fast[0]))
        ]
        repeater(stages, bind(add, (slow, gains), True, 1.5))()
        assert seen == [11, 15, 19]


@numba.njit
def fill_up(level):
    """It returns nothing, and is not one of our kernels."""
    level[0] += 1
    if level[0] > 3:
        raise OverflowError("it is full")


@kernel
def is_over(level, most):
    return level[0] >= most


def test_a_stage_may_return_nothing_and_its_error_comes_out_of_the_compiled_loop_with_its_name():
    stages = [Stage(bind(fill_up, level := np.zeros(1)), pytest.fail)]
    repeater(stages, bind(is_over, level, 2.0))()
    assert level == 2
    with pytest.raises(OverflowError, match="it is full\nIt was raised in fill_up"):
        repeater(stages, bind(is_over, level, 9.0))()


@kernel
def spin(counts):
    counts[0] += 1
    return counts[1] > 0 or counts[0] > 2e9


def test_python_runs_in_another_thread_while_the_compiled_loop_does():
    counts = np.zeros(2)
    thread = threading.Thread(target=repeater([], bind(spin, counts)))
    thread.start()
    while not counts[0]:
        time.sleep(0.001)
    counts[1] = 1
    thread.join()
    assert counts[0] < 2e9


def test_a_stage_that_returns_something_else_is_refused():
    with pytest.raises(TypeError, match=r"count must .* return a bool or nothing"):
        repeater([], bind(count, Inner(np.zeros(1), True)))


class Spring(TypedDict):
    stiffness: float
    length: float


def test_a_record_is_not_filled_with_zero_for_a_setting_that_is_missing_or_misspelt():
    section = types.SimpleNamespace(stiffness=3.0)
    assert from_settings(Spring, section, length=2.0).tolist() == [(3.0, 2.0)]
    with pytest.raises(AttributeError, match="length"):
        from_settings(Spring, section)
    with pytest.raises(ValueError, match="lenght"):
        from_settings(Spring, section, length=2.0, lenght=2.0)
