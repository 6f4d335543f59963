"""The runs of a study that are done, kept so that no kill can lose or tear one."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from pathlib import Path

from bathypod.base.errors import InputError
from bathypod.base.problems import Problem
from bathypod.base.results import answer_of
from bathypod.trials.trial import Outcome

JOURNAL_NAME = "journal.sqlite"

_OPEN = """
    PRAGMA locking_mode = EXCLUSIVE; PRAGMA cache_size = 64; BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS identity (part TEXT PRIMARY KEY, digest TEXT);
    CREATE TABLE IF NOT EXISTS runs (run INTEGER PRIMARY KEY, outcome TEXT);
"""
_RESTART = "DELETE FROM identity; DELETE FROM runs; PRAGMA user_version = 0;"


class Journal:
    """A folder's database of runs, which belongs to one process until it is closed."""

    def __init__(self, folder: Path, restart: bool = False) -> None:
        path = folder / JOURNAL_NAME
        self._database = sqlite3.connect(path, timeout=0)
        self.close = self._database.close
        try:
            self._database.executescript(f"{_OPEN} {_RESTART if restart else ''} COMMIT;")
        except sqlite3.DatabaseError as error:
            self.close()
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise InputError(f"another sweep is at work in {folder}") from None
            raise InputError(f"{path}: {error}; choose another folder") from None

    @property
    def identity(self) -> dict[str, str]:
        """The identity of the study that wrote the runs. An earlier release may have left parts out."""
        return dict(self._database.execute("SELECT * FROM identity"))

    def changed_parts(self, identity: Mapping[str, str]) -> list[str]:
        """Return the parts of a study's identity that differ from those of the study that wrote the runs."""
        recorded = self.identity
        return [part for part, digest in identity.items() if recorded.get(part, digest) != digest]

    def adopt(self, identity: Mapping[str, str]) -> None:
        """Take the runs as those of the study that has this identity."""
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO identity VALUES (?, ?)", identity.items())

    def record(self, run: int, outcome: Outcome) -> None:
        """Commit one run to the disk."""
        text = json.dumps(answer_of(outcome))
        try:
            with self._database:
                self._database.execute("INSERT INTO runs VALUES (?, ?)", (run, text))
        except sqlite3.OperationalError as error:
            raise OSError(f"{JOURNAL_NAME}: {error}") from None

    def __iter__(self) -> Iterator[tuple[int, Outcome]]:
        """Yield the runs in the order of the grid. Earlier releases stored no codes, or no problems at all."""
        for run, text in self._database.execute("SELECT * FROM runs ORDER BY run"):
            stored = json.loads(text)
            codes, sentences = stored.pop("problem_codes", ()), stored.pop("problems", ())
            pairs = zip_longest(codes, sentences, fillvalue="unknown")
            yield run, Outcome(**stored, problems=[Problem(*pair) for pair in pairs])

    @property
    def published(self) -> bool:
        """Whether the finished table has been written. From then on it is the user's, to edit."""
        return bool(self._database.execute("PRAGMA user_version").fetchone()[0])

    def mark_published(self) -> None:
        self._database.execute("PRAGMA user_version = 1")
