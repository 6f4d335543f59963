"""The runs of a study that are done, kept so that no kill can lose or tear one."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

from bathypod.base.errors import InputError
from bathypod.studies.runs import Outcome

JOURNAL_NAME = "journal.sqlite"
CODE = "Bathypod's code"
"""The part of an identity that, if it has changed, may change the digests of the others."""

_TABLES = """
    CREATE TABLE IF NOT EXISTS identity (part TEXT PRIMARY KEY, digest TEXT);
    CREATE TABLE IF NOT EXISTS runs (run INTEGER PRIMARY KEY, outcome TEXT);
"""


class Journal:
    """It belongs to one process until it is closed."""

    def __init__(self, folder: Path, identity: Mapping[str, str], restart: bool = False) -> None:
        """Carry on with the folder's journal, if that is of the same study; or `restart` it."""
        path = folder / JOURNAL_NAME
        self._database = database = sqlite3.connect(path, timeout=0)
        try:
            database.executescript(
                f"PRAGMA locking_mode = EXCLUSIVE; PRAGMA cache_size = 64; BEGIN EXCLUSIVE; {_TABLES}"
            )
            if restart:
                for statement in ("DELETE FROM identity", "DELETE FROM runs", "PRAGMA user_version = 0"):
                    database.execute(statement)
            database.executemany("INSERT OR IGNORE INTO identity VALUES (?, ?)", identity.items())
            recorded = dict(database.execute("SELECT * FROM identity"))
            database.commit()
        except sqlite3.DatabaseError as error:
            self.close()
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise InputError(f"another sweep is at work in {folder}") from None
            raise InputError(f"{path}: {error}; choose another folder") from None
        if changed := [part for part in identity if recorded.get(part) != identity[part]]:
            self.close()
            what = CODE if CODE in changed else " and ".join(changed)
            raise InputError(
                f"{folder} holds runs of another study: {what} changed. They are kept. "
                "Choose another folder, or pass --force to discard them."
            )

    def close(self) -> None:
        self._database.close()

    def record(self, run: int, outcome: Outcome) -> None:
        text = json.dumps(asdict(outcome), default=lambda value: value.tolist())
        try:
            with self._database:
                self._database.execute("INSERT INTO runs VALUES (?, ?)", (run, text))
        except sqlite3.OperationalError as error:
            raise OSError(f"{JOURNAL_NAME}: {error}") from None

    def __iter__(self) -> Iterator[tuple[int, Outcome]]:
        """In the order of the grid."""
        for run, text in self._database.execute("SELECT * FROM runs ORDER BY run"):
            yield run, Outcome(**json.loads(text))

    @property
    def published(self) -> bool:
        """Whether the finished table has been written. From then on it is the user's, to edit."""
        return bool(self._database.execute("PRAGMA user_version").fetchone()[0])

    def mark_published(self) -> None:
        self._database.execute("PRAGMA user_version = 1")
