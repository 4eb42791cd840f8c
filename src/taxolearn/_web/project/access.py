"""Who sends a request, and whether they may. It is settled before the body is read."""

import re
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import unquote

from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute

from taxolearn._project.accounts import CODER, LEAD, user_named, user_with_secret
from taxolearn._project.deciding import checked_name
from taxolearn._project.store import users
from taxolearn._project.store.database import Database
from taxolearn._runtime.errors import InputError
from taxolearn._web.guards import bearer, check_bearer, guarded_route

if TYPE_CHECKING:
    from taxolearn._project.project import Project


@dataclass(frozen=True)
class Person:
    """The sender of a request: their name and role, and how the server knows the name."""

    name: str  # empty until someone has typed theirs
    role: str
    is_typed: bool = False
    is_proxied: bool = False


class Gate:
    """Lets people in by a proxy's header, by their sign-in link or, with no users, by a typed name."""

    def __init__(self, project: "Project", token: str | None, user_header: str | None) -> None:
        if user_header is not None and not re.fullmatch(r"[A-Za-z0-9-]+", user_header):
            raise InputError(f"The user header must be a name such as X-Forwarded-User, not {user_header!r}.")
        self._store, self._token, self._header = project._store, token, user_header
        self._key = project._page_info().key
        self._has_had_users = bool(project.users())  # removing the last must not open a running server to all

    def check_exposed(self) -> None:
        """Refuse to listen beyond loopback without a token, unless people must sign in."""
        if self._header:
            raise InputError(
                f"Anyone who can reach this machine could send the header {self._header}. Listen on "
                "127.0.0.1, or set a --token that only the proxy sends."
            )
        if not self._has_had_users:
            raise InputError(
                "Anyone who can reach this machine could read and change the project. Add users with "
                "`taxolearn project user add`, or set a --token."
            )

    def route(self, role: str, max_body_bytes: int) -> type[APIRoute]:
        """Return a class of route that needs this role. A lead may do all that a coder may."""
        admit = self._admit

        class RoleRoute(guarded_route(None, max_body_bytes)):  # type: ignore[misc]
            def get_route_handler(self) -> Callable[[Request], Coroutine[object, object, Response]]:
                """Wrap the guarded handler in the check of who sent the request."""
                handle = super().get_route_handler()

                async def checked(request: Request) -> Response:
                    """Admit the sender, note them in the request's state, and handle the request."""
                    request.state.person = await run_in_threadpool(admit, request, role)
                    return await handle(request)

                return checked

        return RoleRoute

    def _admit(self, request: Request, role: str) -> Person:
        """Return who sent a request, or raise an HTTP error if they lack the role or their page is stale."""
        claimed = unquote(request.headers.get("coder-name", ""))
        try:
            with self._store.reading() as db:
                person = self._identify(db, request, claimed)
        except InputError as error:  # a name that no decision could have
            raise HTTPException(422, str(error)) from error
        if role == LEAD and person.role != LEAD:
            raise HTTPException(403, "Only a lead can do that.")
        if request.headers.get("project-key", self._key) != self._key:
            raise HTTPException(409, "The server has another project now. Reload the page.")
        # Another tab may have signed in as someone else, and this one's decisions are not theirs.
        if request.method != "GET" and claimed and not person.is_typed and claimed != person.name:
            raise HTTPException(409, f"This browser is signed in as {person.name} now. Reload the page.")
        return person

    def _identify(self, db: Database, request: Request, claimed: str) -> Person:
        """Work out who sent a request, or raise a 401 error. `claimed` is the name that their page gave."""
        if not self._has_had_users and users.listed(db):
            self._has_had_users = True
        if self._header:
            return self._from_proxy(db, request, self._header)
        if not self._has_had_users and (self._token or not bearer(request)):
            if self._token:
                self._check_token(request, self._token)
            return Person(checked_name(claimed, "A name") if claimed else "", LEAD, is_typed=True)
        if not bearer(request):
            raise _refusal("Open the sign-in link that the project's lead gave you.")
        if (user := user_with_secret(db, bearer(request))) is None:
            raise _refusal(
                "This sign-in link is wrong, or has been ended. Ask the project's lead for a new one."
            )
        return Person(user.name, user.role)

    def _from_proxy(self, db: Database, request: Request, header: str) -> Person:
        """Return the person whom a sign-in proxy names in a header, or raise a 401 error."""
        if self._token:
            check_bearer(request, self._token)
        # A proxy that adds its header to the client's own leaves two, and either could be forged.
        if len(given := request.headers.getlist(header)) != 1 or not given[0].strip():
            raise _refusal(
                f"Open the page through the sign-in proxy, which sends your name in {header}, once."
            )
        name = checked_name(given[0].encode("latin-1").decode(errors="replace"), "A name")
        if user := user_named(db, name):
            return Person(user.name, user.role, is_proxied=True)
        if self._has_had_users:
            raise _refusal(f"{name} is not a user of this project. Ask its lead to add you.")
        return Person(name, CODER, is_proxied=True)

    @staticmethod
    def _check_token(request: Request, token: str) -> None:
        """Raise a 401 error, worded for the page, unless the request carries the server's token."""
        try:
            check_bearer(request, token)
        except HTTPException as error:
            message = "That token is wrong." if bearer(request) else "This server needs its token."
            raise HTTPException(401, message, error.headers) from None


def _refusal(message: str) -> HTTPException:
    """Build the 401 error that makes the page ask for a sign-in link."""
    return HTTPException(401, message, {"WWW-Authenticate": 'Bearer realm="users"'})
