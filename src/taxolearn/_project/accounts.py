"""Users, their roles and their sign-in links."""

import re
import secrets
from hashlib import sha256

from taxolearn._project.store import queue, users
from taxolearn._project.store.database import Database
from taxolearn._project.store.users import User
from taxolearn._runtime.errors import InputError, listing
from taxolearn._taxonomy.ids import folded

CODER, LEAD = ROLES = ("coder", "lead")
LOCAL_URL = "http://127.0.0.1:8000/"


def add_user(db: Database, name: str, role: str | None, url: str) -> str:
    """Add or update a user, and return a new sign-in link, which ends their earlier one.

    Only the hash of its secret is kept.
    """
    if role not in (None, *ROLES):
        raise InputError(f"The role must be coder or lead, not {role!r}.")
    if not re.fullmatch(r"https?://[^\s/#?]+(/[^\s#?]*)?", url):
        raise InputError(f"The page's address must be like https://codes.example.org/, not {url!r}.")
    user = user_named(db, name) or User(name, CODER)
    secret = secrets.token_urlsafe(32)
    users.put(db, User(user.name, role or user.role), _digest(secret))
    return f"{url.rstrip('/')}/#sign-in={secret}"


def remove_user(db: Database, name: str) -> None:
    """Delete a user, which ends their link, and free the rows in their hand. Their decisions stay."""
    if (user := user_named(db, name)) is None:
        known = listing([each.name for each in users.listed(db)], 12) or "none"
        raise InputError(f"There is no user {name!r}. The users are: {known}.")
    users.remove(db, user.name)
    queue.release(db, user.name, None)


def user_named(db: Database, name: str) -> User | None:
    """Find a user whatever the case and spacing, so that no two can pass for one another."""
    return next((user for user in users.listed(db) if folded(user.name) == folded(name)), None)


def user_with_secret(db: Database, secret: str) -> User | None:
    """Return the user whose sign-in link has this secret, or None."""
    return users.with_digest(db, _digest(secret))


def _digest(secret: str) -> str:
    """Hash a sign-in secret. It has 256 random bits, so a quick hash without salt is enough."""
    return sha256(secret.encode(errors="replace")).hexdigest()
