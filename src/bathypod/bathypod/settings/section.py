"""The base of every section of a file."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """Immutable, and strict about unknown keys. A field's docstring is its description."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)


class KeyedError(ValueError):
    """Raised by a section's validator, to blame one key below it, such as `pairs.3.e0`."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key
