"""The people who may sign in."""

from dataclasses import dataclass

from taxolearn._project.store.database import Database, now


@dataclass(frozen=True)
class User:
    """A person who may sign in, with their `name` and their `role`: "coder" or "lead"."""

    name: str
    role: str  # "coder" or "lead"


def listed(db: Database) -> list[User]:
    """Return all users, sorted by name."""
    return [User(*fields) for fields in db.execute("SELECT name, role FROM users ORDER BY name")]


def with_digest(db: Database, digest: str) -> User | None:
    """Return the user whose sign-in secret has this hash, or None."""
    found = db.execute("SELECT name, role FROM users WHERE digest = ?", (digest,)).fetchone()
    return None if found is None else User(*found)


def put(db: Database, user: User, digest: str) -> None:
    """Store a user with the hash of their sign-in secret, in place of any of that name."""
    db.execute("INSERT OR REPLACE INTO users VALUES (?, ?, ?, ?)", (user.name, user.role, digest, now()))


def remove(db: Database, name: str) -> None:
    """Delete the user of that name."""
    db.execute("DELETE FROM users WHERE name = ?", (name,))
