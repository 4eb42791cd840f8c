"""Keeping an adviser's replies, so that no row is asked about twice."""

import hashlib
import json
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol, TypeVar

from platformdirs import user_cache_path

from taxolearn._opinions.language_model import LanguageModel
from taxolearn._opinions.questions import Adviser, Opinion, Question
from taxolearn._taxonomy.taxonomy import Taxonomy

Key = TypeVar("Key", bound=Hashable)


class Replies(Protocol[Key]):  # type: ignore[misc]
    """One adviser's replies, by the key of a row's text. A dict will do."""

    def __contains__(self, key: Key, /) -> bool: ...

    def __setitem__(self, key: Key, opinion: Opinion | None, /) -> None: ...


def consult(
    adviser: Adviser,
    taxonomy: Taxonomy,
    keys: Sequence[Key],
    questions_about: Callable[[list[Key]], Sequence[Question]],
    replies: Replies[Key],
    budget: int | None,
) -> int:
    """Ask an adviser about up to `budget` keys that have no reply yet, each once, and add to `replies`.

    Return how many were answered.
    """
    unasked = [key for key in dict.fromkeys(keys) if key not in replies][:budget]
    answered = 0

    def keep(at: int, opinion: Opinion | None) -> None:
        nonlocal answered
        replies[unasked[at]] = opinion
        answered += 1

    if unasked:
        adviser.advise(questions_about(unasked), taxonomy, keep)
    return answered


class ReplyFile(dict[int, Opinion | None]):
    """A language model's replies under one taxonomy, in the user's cache. It holds hashes, and no text."""

    def __init__(self, model: LanguageModel, taxonomy: Taxonomy) -> None:
        identity = json.dumps([model.name, model.url, [(node, taxonomy.name(node)) for node in taxonomy]])
        name = hashlib.blake2b(identity.encode(), digest_size=16).hexdigest()
        self.path: Path = user_cache_path("taxolearn") / "replies" / f"{name}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch(0o600)  # a folder that cannot be written fails before anything is paid for
        for line in self.path.read_bytes().splitlines():
            with suppress(ValueError):  # a crash may have cut a line short
                key, opinion = json.loads(line)
                super().__setitem__(key, Opinion(*opinion) if opinion else None)

    def __setitem__(self, key: int, opinion: Opinion | None) -> None:
        super().__setitem__(key, opinion)
        with self.path.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps([key, opinion]))
