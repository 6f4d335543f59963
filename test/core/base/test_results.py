import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import yaml

from bathypod.base.problems import Problem
from bathypod.base.results import OPTIONAL, answer_of


@dataclass(frozen=True)
class Part:
    values: np.ndarray
    history: object = field(default=None, repr=False)


@dataclass(frozen=True)
class Whole:
    problems: list
    parts: dict
    file: Path
    unknown: float | None = None
    not_asked: float | None = field(default=None, metadata=OPTIONAL)


def test_a_result_becomes_strict_json_with_the_codes_of_its_problems():
    parts = {"a": (Part(np.array([1.5, np.nan, -np.inf]), object()), np.True_)}
    answer = answer_of(Whole([Problem("fell", "It fell.")], parts, Path("walk.csv")))
    assert json.loads(json.dumps(answer, allow_nan=False)) == {
        "problems": ["It fell."],
        "problem_codes": ["fell"],
        "parts": {"a": [{"values": [1.5, None, None]}, True]},
        "file": "walk.csv",
        "unknown": None,
    }


def test_a_problem_is_plain_text_to_yaml():
    assert yaml.safe_load(yaml.safe_dump([Problem("fell", "It fell.")])) == ["It fell."]
