"""Asking a server, with everything that one can do wrong."""

import logging
import threading
import time

import pytest
from chat_server import chat_server, coded, completion, failure

from taxolearn import Taxonomy
from taxolearn._opinions import language_model, prompts
from taxolearn._opinions.language_model import LanguageModel
from taxolearn._opinions.prompts import Prompts
from taxolearn._opinions.questions import Opinion, Question
from taxolearn._runtime.errors import InputError

TAXONOMY = Taxonomy(
    {"1": (), "1.1": ["1"], "1.10": ["1"], "2": (), "2.1": ["2"]}, names={"1.1": "Bread", "1.10": "Rice"}
)
KEY = "sk-not-a-real-key"


@pytest.fixture(autouse=True)
def quick(monkeypatch, caplog):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr(language_model, "_RETRIES", 0)
    caplog.set_level(logging.INFO, "taxolearn")


def advise(url, n_rows, kept=None):
    kept = {} if kept is None else kept
    questions = [Question({"text": f"row {at}"}, ("1.1",), (("loaf", "1.1"),)) for at in range(n_rows)]
    LanguageModel("stand-in", url).advise(questions, TAXONOMY, kept.__setitem__)
    return kept


@pytest.mark.parametrize(
    ("reply", "opinion"),
    [
        ('{"code": "2.1", "confidence": 0.7}', Opinion("2.1", 0.7)),
        ('{"code": 1.10, "confidence": 85}', Opinion("1.10", 0.85)),
        (
            'Is it {"code": "2"}? No.\n```json\n{"code": "1.1 Bread", "confidence": "high"}\n```',
            Opinion("1.1"),
        ),
        (" Rice\n", Opinion("1.10")),
        ('{"code": "1", "confidence": NaN}', Opinion("1")),
        ('{"code": "9.9", "confidence": 1}', None),
        ('{"code": ["1.1"]}', None),
        ('{"code": "1.1', None),
        ("It is surely not 1.1, nor 2.1.", None),
        ("", None),
    ],
)
def test_a_reply_counts_only_if_it_names_one_category(reply, opinion):
    assert Prompts(TAXONOMY).opinion(reply) == opinion


def test_rows_are_asked_about_together_under_one_prefix(caplog):
    together = threading.Barrier(8, timeout=20)

    def answer(request):
        if request.text != "row 0":
            together.wait()
        return coded("2.1")

    with chat_server(answer) as server:
        assert advise(server.url, 9) == dict.fromkeys(range(9), Opinion("2.1", 0.9))
    [prefix] = {request.prefix for request in server.requests}
    first = server.requests[0]
    assert "1.10 Rice" in prefix
    assert (first.candidates, first.coded_rows) == ({"1.1": "Bread"}, [{"text": "loaf", "code": "1.1"}])
    assert first.headers["Authorization"] == f"Bearer {KEY}"
    assert caplog.messages == [
        f"Sending 9 rows to stand-in at {server.url}.",
        "stand-in answered 9 rows, which took 45,000 tokens in and 63 out.",
    ]


def test_a_long_code_list_gives_way_to_siblings(monkeypatch):
    monkeypatch.setattr(prompts, "_LONGEST_LIST", 10)
    with chat_server(lambda _: coded("2.1")) as server:
        assert advise(server.url, 1) == {0: Opinion("2.1", 0.9)}
    assert "Rice" not in server.requests[0].prefix
    assert server.requests[0].related_codes == {"1.10": "Rice"}


@pytest.mark.parametrize(
    ("objects", "objection"),
    [
        (lambda request: "temperature" in request.body, failure(400)),
        (lambda request: "Rice" in request.prefix, failure(400)),
        (lambda request: "Rice" in request.prefix, coded("2", tokens=10)),
        (lambda request: "max_tokens" in request.body, completion("", finish_reason="length")),
    ],
)
def test_the_first_row_finds_a_form_that_the_server_takes(objects, objection):
    with chat_server(lambda request: objection if objects(request) else coded("1.1")) as server:
        assert advise(server.url, 4) == dict.fromkeys(range(4), Opinion("1.1", 0.9))
    assert sum(request.text != "row 0" for request in server.requests) == 3


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (failure(429, "insufficient_quota"), "quota is spent"),
        (failure(429), "too many requests"),
        (failure(401, message=f"Bad key {KEY}"), "Check the key"),
        (failure(500, message=f"Choked on {KEY}"), "has failed"),
        ((404, "Not here"), "answered 404"),
        ((307, ""), "answered 307"),
        ((200, "<html>Sign in</html>"), "does not answer as a chat server"),
        ((200, {"choices": []}), "does not answer as a chat server"),
        ((200, {"choices": [{"message": {"content": 3}}]}), "does not answer as a chat server"),
    ],
)
def test_a_fault_stops_the_asking_and_loses_no_reply(fault, message, caplog):
    with chat_server(lambda request: coded("1.1") if request.text < "row 1" else fault) as server:
        assert advise(server.url, 50) == {0: Opinion("1.1", 0.9)}
    assert len(server.requests) <= 9
    assert message in caplog.text
    assert "other 49 rows are left to people" in caplog.text
    assert KEY not in caplog.text


def test_a_server_that_is_down_or_slow(monkeypatch, caplog):
    monkeypatch.setattr(language_model, "_TIMEOUT", 0.05)
    with chat_server(lambda _: time.sleep(0.3) or coded("1")) as server:
        assert advise(server.url, 5) == {}
    assert advise(server.url, 5) == {}
    assert "gave no reply in 0.05 seconds" in caplog.text
    assert "cannot be reached" in caplog.text


def test_nonsense_is_not_bought_for_long(caplog):
    with chat_server(lambda _: completion("Once upon a time")) as server:
        kept = advise(server.url, 100)
    assert set(kept.values()) == {None}
    assert len(kept) == len(server.requests) < 30
    assert "no code of the taxonomy in 20 replies" in caplog.text


def test_a_refused_row_spoils_only_itself(caplog):
    with chat_server(
        lambda request: failure(400) if request.text in ("row 0", "row 3") else coded("2")
    ) as server:
        assert [at for at, opinion in sorted(advise(server.url, 4).items()) if opinion is None] == [0, 3]
    with chat_server(lambda _: (400, {"detail": "No such model"})) as server:
        assert advise(server.url, 9) == {}
    assert "No such model" in caplog.text


def test_ctrl_c_keeps_the_replies_under_way():
    class Interrupted(dict):
        def __setitem__(self, at, opinion):
            super().__setitem__(at, opinion)
            if len(self) == 2:
                raise KeyboardInterrupt

    kept = Interrupted()
    with chat_server(lambda _: coded("1")) as server, pytest.raises(KeyboardInterrupt):
        advise(server.url, 50, kept)
    assert len(kept) == len(server.requests) == 9


@pytest.mark.parametrize(
    "url", ["", "localhost:8080", "http://me:secret@127.0.0.1/v1", "http://127.0.0.1/?key=secret"]
)
def test_an_address_is_needed_and_holds_no_secret(url):
    with pytest.raises(InputError, match="--llm-url") as refusal:
        LanguageModel("stand-in", url)
    assert "secret" not in str(refusal.value)
