"""What went wrong in a run or a search, told to people in a sentence and to programs by a code."""

from typing import Self

import yaml


class Problem(str):
    """A sentence for the user. Its wording may change from release to release, and its `code` does not."""

    code: str

    def __new__(cls, code: str, sentence: str) -> Self:
        problem = super().__new__(cls, sentence)
        problem.code = code
        return problem

    def __reduce__(self) -> tuple[type[Self], tuple[str, str]]:
        return type(self), (self.code, str(self))


yaml.SafeDumper.add_representer(Problem, lambda dumper, problem: dumper.represent_str(str(problem)))
