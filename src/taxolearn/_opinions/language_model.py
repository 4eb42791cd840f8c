"""Asking a language model, on any server that speaks OpenAI's chat completions."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple
from urllib.parse import urlsplit

from taxolearn._opinions.prompts import REPLY_FORMAT, Prompts
from taxolearn._opinions.questions import Keep, Opinion, Question
from taxolearn._runtime.errors import InputError, counted, import_extra
from taxolearn._runtime.progress import log, progress
from taxolearn._taxonomy.taxonomy import Taxonomy

KEY_VARIABLE = "OPENAI_API_KEY"
_AT_ONCE = 8  # requests
_TIMEOUT, _RETRIES = 120.0, 2
_GRACE = 10.0  # seconds that Ctrl-C waits for the replies under way, which are paid for
_FIRST_ROWS = 3  # that a server may refuse in every form before it is given up
_PATIENCE = 20  # replies, of which one must be usable
_MOST_CHARACTERS_A_TOKEN = 10
_REFUSALS = (400, 413, 422)


@dataclass(frozen=True)
class LanguageModel:
    """A language model as an adviser, on a server that the user named."""

    name: str
    url: str

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name.strip()):
            raise InputError("--llm is missing: give the name that the server knows its model by.")
        try:
            address = urlsplit(self.url or "")
            is_address = address.scheme in ("http", "https") and address.hostname and address.port != 0
        except ValueError:
            is_address = False
        if not is_address:
            raise InputError(
                "--llm needs --llm-url, the address to send rows to, such as http://127.0.0.1:8080/v1."
            )
        if address.username or address.password or address.query or address.fragment:
            raise InputError(
                f"--llm-url must hold no login and nothing after a ? or #. Put the key in {KEY_VARIABLE}."
            )

    def advise(self, questions: Sequence[Question], taxonomy: Taxonomy, keep: Keep) -> None:
        """Send each question to the server, and hand its answer to `keep`.

        If the server fails, warn and stop.
        """
        if not questions:
            return
        server = _Server(self, Prompts(taxonomy))
        log.info(f"Sending {counted(len(questions), 'row')} to {self.name} at {self.url}.")
        tally = _Usage()
        try:
            with progress(f"Asking {self.name}", len(questions)) as advance:

                def take(at: int, reply: _Reply) -> None:
                    keep(at, reply.opinion)
                    tally.add(reply)
                    advance(1)

                _RequestQueue(server, questions, take).run()
        except _ServerFault as fault:
            log.warning(
                f"{self.name} at {self.url} {fault} Its replies so far are kept. The other "
                f"{counted(len(questions) - tally.replies, 'row')} are left to people, unless you run again."
            )
        finally:
            server.close()
            if tally.replies:
                log.info(f"{self.name} {tally}")


class _ServerFault(Exception):
    """The server has failed, so that asking further is of no use. The message follows the server's name."""


class _Refusal(Exception):
    """The server would not take this request, but may take another."""


class _Form(NamedTuple):
    """A form of request."""

    with_list: bool  # of all codes, which a small context cannot hold
    strict: bool  # with a schema, a temperature and a limit, each of which some models refuse


class _Reply(NamedTuple):
    """The opinion in a reply, and the tokens that it took."""

    opinion: Opinion | None
    tokens_in: int = 0
    tokens_out: int = 0


@dataclass
class _Usage:
    """Counts replies and their tokens."""

    replies: int = 0
    unusable: int = 0
    tokens_in: int = 0
    tokens_out: int = 0

    def add(self, reply: _Reply) -> None:
        """Count a reply and its tokens."""
        self.replies += 1
        self.unusable += reply.opinion is None
        self.tokens_in += reply.tokens_in
        self.tokens_out += reply.tokens_out

    def __str__(self) -> str:
        cost = f"{self.tokens_in:,} tokens in and {self.tokens_out:,} out"
        said = f"answered {counted(self.replies, 'row')}, "
        said += f"which took {cost}." if self.tokens_in else "and did not count its tokens."
        if self.unusable:
            said += f" For {self.unusable:,} it gave no code of the taxonomy."
        return said


class _Server:
    """Sends one question, and turns whatever comes back into a reply, a refusal or a fault."""

    def __init__(self, model: LanguageModel, prompts: Prompts) -> None:
        self._openai = import_extra("openai", "llm")
        self._name, self._prompts, self._key = model.name, prompts, os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds characters that no key has. Set it again.")
        self._client = self._openai.OpenAI(
            base_url=model.url,
            api_key=self._key or "none",  # a local server needs none, but the client does
            timeout=_TIMEOUT,
            max_retries=_RETRIES,
            # A redirect would take the rows to an address that the user has not named.
            http_client=self._openai.DefaultHttpxClient(follow_redirects=False),
        )
        forms = map(_Form._make, product([True, False], repeat=2))
        self._forms = [form for form in forms if prompts.list_fits or not form.with_list]

    def close(self) -> None:
        self._client.close()

    def ask(self, question: Question, *, is_first: bool = False) -> _Reply:
        """Ask one question, in ever plainer forms until the server takes one.

        Forms that fail for the first row are not tried for the others.
        """
        for at, form in enumerate(self._forms):
            try:
                reply = self._send(question, form)
            except _Refusal as refusal:
                last = refusal
                continue
            if is_first:
                del self._forms[:at]
            return reply
        raise last

    def _send(self, question: Question, form: _Form) -> _Reply:
        """Send one request and read its reply. Raise `_Refusal` or `_ServerFault` if it fails."""
        messages = self._prompts.messages(question, with_list=form.with_list)
        options = (
            {"response_format": REPLY_FORMAT, "temperature": 0, "max_tokens": 200} if form.strict else {}
        )
        try:
            completion = self._client.chat.completions.create(model=self._name, messages=messages, **options)
            choice, usage = completion.choices[0], completion.usage
            content = choice.message.content or ""
            tokens = (int(usage.prompt_tokens or 0), int(usage.completion_tokens or 0)) if usage else (0, 0)
            opinion = self._prompts.opinion(content)
        except self._openai.APIError as error:
            raise self._translate_error(error) from None  # its own text may quote the key
        except (AttributeError, LookupError, TypeError, ValueError):  # the client checks no reply's shape
            raise _ServerFault("does not answer as a chat server does. Check --llm-url.") from None
        if form.with_list and 0 < tokens[0] < len(messages[0]["content"]) / _MOST_CHARACTERS_A_TOKEN:
            raise _Refusal("It cut the prompt short.")  # as Ollama does, silently
        if form.strict and not content and getattr(choice, "finish_reason", None) == "length":
            raise _Refusal("It spent all its tokens on reasoning.")
        return _Reply(opinion, *tokens)

    def _translate_error(self, error: Exception) -> Exception:
        """Translate an error of the client into a `_Refusal` or a `_ServerFault` that names the remedy."""
        if isinstance(error, self._openai.APITimeoutError):
            return _ServerFault(f"gave no reply in {_TIMEOUT:g} seconds. Try later, or a faster model.")
        if (response := getattr(error, "response", None)) is None:
            return _ServerFault("cannot be reached. Check --llm-url, and that the server is running.")
        status, body = response.status_code, response.text
        said = " ".join((body.replace(self._key, "…") if self._key else body).split())[:300]
        if status in _REFUSALS:
            return _Refusal(said)
        if status in (401, 403):
            return _ServerFault(f"refused access. Check the key in {KEY_VARIABLE}.")
        if status == 402 or getattr(error, "code", None) == "insufficient_quota":
            return _ServerFault("says that your quota is spent.")
        if status == 429:
            return _ServerFault("says that it gets too many requests. Try later.")
        if status < 500:
            return _ServerFault(f"answered {status}. Check --llm, and --llm-url, which mostly ends in /v1.")
        return _ServerFault(f"has failed ({status}: {said}).")


class _RequestQueue:
    """Asks the questions in order, several at a time, until all are answered or the server fails."""

    def __init__(
        self, server: _Server, questions: Sequence[Question], take: Callable[[int, _Reply], None]
    ) -> None:
        self._server, self._questions, self._take = server, questions, take
        self._waiting = deque(range(len(questions)))
        self._running: dict[Future[_Reply], int] = {}
        self._refused: list[int] = []
        self._replies, self._has_usable_reply = 0, False
        self._fault: _ServerFault | None = None

    def run(self) -> None:
        """Send all the questions. Raise `_ServerFault` if the server fails; keep what has arrived."""
        pool = ThreadPoolExecutor(_AT_ONCE)
        try:
            while self._running or (self._waiting and not self._fault):
                # The first request goes alone: it finds the form, and fills the server's cache of prefixes.
                at_once = _AT_ONCE if self._replies else 1
                while self._waiting and len(self._running) < at_once and not self._fault:
                    at = self._waiting.popleft()
                    asked = pool.submit(self._server.ask, self._questions[at], is_first=not self._replies)
                    self._running[asked] = at
                self._collect(wait(self._running, return_when=FIRST_COMPLETED).done)
        except KeyboardInterrupt:
            self._collect(wait(self._running, _GRACE).done)
            raise
        finally:
            pool.shutdown(wait=False)
        if self._fault:
            raise self._fault
        self._give_up_refused()

    def _collect(self, done: Iterable[Future[_Reply]]) -> None:
        """Hand on the replies of finished requests, and note a fault if the server seems of no use."""
        for future in done:
            at = self._running.pop(future)
            try:
                reply = future.result()
            except _ServerFault as fault:
                self._fault = self._fault or fault
            except _Refusal as refusal:
                self._refused.append(at)
                most = _PATIENCE if self._replies else min(_FIRST_ROWS, len(self._questions))
                if len(self._refused) >= most:
                    self._fault = _ServerFault(f"refuses the requests ({refusal}).")
            else:
                self._take(at, reply)
                self._replies += 1
                self._has_usable_reply |= reply.opinion is not None
                self._give_up_refused()
                if self._replies == _PATIENCE and not self._has_usable_reply and self._waiting:
                    self._fault = _ServerFault(f"gave no code of the taxonomy in {_PATIENCE} replies.")

    def _give_up_refused(self) -> None:
        """Record no opinion for the refused rows. The server takes other rows, so the fault lay in these."""
        while self._refused:
            self._take(self._refused.pop(), _Reply(None))
