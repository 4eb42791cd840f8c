"""The people who may sign in."""

from dataclasses import dataclass

from taxolearn._project.store.database import Database, now


@dataclass(frozen=True)
class User:
    name: str
    role: str  # "coder" or "lead"


def listed(db: Database) -> list[User]:
    return [User(*fields) for fields in db.execute("SELECT name, role FROM users ORDER BY name")]


def with_digest(db: Database, digest: str) -> User | None:
    found = db.execute("SELECT name, role FROM users WHERE digest = ?", (digest,)).fetchone()
    return found and User(*found)


def put(db: Database, user: User, digest: str) -> None:
    db.execute("INSERT OR REPLACE INTO users VALUES (?, ?, ?, ?)", (user.name, user.role, digest, now()))


def remove(db: Database, name: str) -> None:
    db.execute("DELETE FROM users WHERE name = ?", (name,))
