"""The page's API: who gets in, what each role may do, and what is refused."""

import re
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import httpx
import pytest
from fastapi.testclient import TestClient
from projects import TAXONOMY, answers, dump, exported, frame
from serving import serving
from support import run

from taxolearn import Project, Taxonomy
from taxolearn._runtime.errors import InputError
from taxolearn._web import starting
from taxolearn._web.project import app
from taxolearn._web.project.access import Gate
from taxolearn._web.project.background import worded_for_page

FOR_CODERS = {"project", "next", "release", "decide", "undo", "skip", "unskip", "row", "history"}
FOR_CODERS |= {"categories", "subcategories"}


@pytest.fixture
def project(folder):
    """Sixty texts, each on two rows, and no model."""
    taxonomy = Taxonomy({node: TAXONOMY.parents(node) for node in TAXONOMY})
    project = Project.create("project", taxonomy, double_code=0)
    texts = [f"text {number % 60}" for number in range(120)]
    project.add(frame(id=range(120), text=texts, phone="555-0100"), batch="may", hide="phone")
    project.run()
    return project


def client(project, link=None, *, token=None, user_header=None, **headers):
    if link:
        headers["Authorization"] = f"Bearer {link.partition('=')[2]}"
    served = app.build_app(project, Gate(project, token, user_header))
    return TestClient(served, base_url="http://testserver/api/", headers=headers)


def hand(client, n=1):
    return client.post("next", json={"holder": "tab", "n": n}).json()["cards"]


def decision(card, label="g0.0", **changes):
    own = {name: card[name] for name in ("id", "batch", "stamp")}
    return own | {"labels": [label], "request": f"{card['id']}-{label.replace('.', '')}"} | changes


def test_every_route_checks_the_sign_in_and_the_role(project):
    lead, coder = project.add_user("lead", role="lead"), project.add_user("First coder")
    ended = project.add_user("Second coder")
    project.remove_user("second  CODER")
    before, asker = dump(project), client(project)
    routes = [(method, path) for path, own in asker.app.openapi()["paths"].items() for method in own]
    assert {path.removeprefix("/api/") for _, path in routes} > FOR_CODERS | {"export", "upload"}

    def answer(method, path, link):
        headers = {"Authorization": f"Bearer {link.partition('=')[2]}", "Content-Type": "application/json"}
        return asker.request(method, f"http://testserver{path}", content="[", headers=headers)

    for method, path in routes:
        for link in ("", "=wrong", ended):
            refused = answer(method, path, link)
            assert (refused.status_code, list(refused.json())) == (401, ["detail"]), path
        is_open = path.removeprefix("/api/") in FOR_CODERS
        assert (answer(method, path, coder).status_code != 403) == is_open, path
        if path != "/api/run":
            assert answer(method, path, lead).status_code in (200, 422), path
    assert dump(project) == before
    assert lead.partition("=")[2] not in repr(before)


def test_a_coder_reaches_only_their_own_rows_and_overrules_nobody(project):
    first, second = (client(project, project.add_user(name)) for name in ("first", "second"))
    lead = client(project, project.add_user("lead", role="lead"))
    (card,) = hand(first)
    row = {"id": card["id"], "batch": "may"}
    assert card["others"] == {}
    for route, body in (("decide", decision(card)), ("skip", row), ("unskip", row | {"holder": "tab"})):
        assert second.post(route, json=body).status_code == 403
    for route in ("row", "categories"):
        assert second.get(route, params=row | {"query": "text"}).status_code == 403
    assert first.post("decide", json=decision(card), headers={"Coder-Name": "second"}).status_code == 409
    assert first.post("decide", json=decision(card, by="second", note="mine")).status_code == 200
    assert (
        second.post("undo", json={"decision": decision(card)["request"], "holder": "tab"}).status_code == 422
    )
    assert exported(project)[card["id"]]["coder"] == "first"

    lead.post("decide", json=decision(lead.get("row", params=row).json(), "g1.1", note="the lead's"))
    assert answers(project, card["id"]) == [("g1.1", "person")]
    assert second.get("history", params={"by": "first", "batch": "may"}).json() == []
    seen = first.get("history").text + first.get("row", params=row).text
    assert "mine" in seen
    assert not re.search(r"g1\.1|lead|555", seen)
    first.post("decide", json=decision(first.get("row", params=row).json(), "g2.2"))
    assert project.row(card["id"]).reason == "adjudicate"


def test_a_sign_in_ends_at_once_and_the_last_one_opens_nothing(project):
    asker = client(project, **{"Coder-Name": "anyone"})
    assert asker.get("status").status_code == 200
    old = run("project user add project lead --role lead --url https://codes.example.org/soc").stdout.strip()
    assert old.startswith("https://codes.example.org/soc/#sign-in=")
    assert asker.get("status").status_code == 401
    new = client(project, run("project user add project Lead").stdout.strip())
    assert run("project user list project").stdout == "lead: lead\n"
    assert (client(project, old).get("status").status_code, new.get("status").status_code) == (401, 200)
    held = hand(new)[0]["id"]
    run("project user remove project lead")
    assert asker.get("status").status_code == new.get("status").status_code == 401
    assert project.next_rows("other")[0].id == held
    assert "no user 'lead'" in run("project user remove project lead", 1).output


def test_a_proxy_names_the_user(project):
    def person(*names, token="secret"):
        headers = [("Authorization", f"Bearer {token}"), *(("X-User", name.encode()) for name in names)]
        found = client(project, token="secret", user_header="X-User").get("project", headers=headers)
        return found.status_code if found.is_error else tuple(found.json()["person"].values())[:2]

    assert person("Zoë") == ("Zoë", "coder")
    project.add_user("lead", role="lead")
    assert person("LEAD") == ("lead", "lead")
    assert person() == person("Zoë") == person("lead", "lead") == person("lead", token="wrong") == 401


def test_it_listens_beyond_loopback_only_with_users_or_a_token(project, monkeypatch):
    monkeypatch.setattr(starting, "ip_address", lambda _: mock.Mock(is_loopback=False))
    with mock.patch("uvicorn.Server.run") as started:
        with pytest.raises(InputError, match="Add users"):
            project.review(port=0)
        project.review(port=0, token="secret")
        project.add_user("lead")
        with pytest.raises(InputError, match="could send the header"):
            project.review(port=0, user_header="X-User")
        project.review(port=0)
    assert started.call_count == 2


def test_eight_coders_never_get_the_same_text(project):
    def review(name):
        texts, address = [], f"http://127.0.0.1:{port}/api/"
        with httpx.Client(base_url=address, timeout=100, headers={"Coder-Name": name}) as own:
            while cards := hand(own, 2):
                own.post("decide", json=decision(cards[0])).raise_for_status()
                texts.append(cards[0]["inputs"]["text"])
        return texts

    with serving(project, Project.review) as port, ThreadPoolExecutor(8) as pool:
        texts = [text for own in pool.map(review, "abcdefgh") for text in own]
        assert httpx.get(f"http://127.0.0.1:{port}/", headers={"Host": "other.example"}).status_code == 400
    assert len(texts) == len(set(texts)) == 60
    assert sorted(row["source"] for row in exported(project).values()) == ["match"] * 60 + ["person"] * 60


def test_a_row_is_kept_for_a_while_and_a_late_decision_is_a_dispute(project):
    (card,) = project.next_rows("first")
    project.undo(project.decide(card.id, "g0.0", by="first"), by="first")
    assert project.next_rows("second")[0].inputs != card.inputs
    assert project.next_rows("first", seconds=-1)[0].id == card.id
    third = client(project, **{"Coder-Name": "third"})
    third.post("decide", json=decision(hand(third)[0], "g1.1"))
    client(project, **{"Coder-Name": "first"}).post("decide", json=decision(vars(card)))
    assert [[side[0].id for side in project.row(card.id).sides]] in ([["g0.0", "g1.1"]], [["g1.1", "g0.0"]])


def test_a_refused_decision_changes_nothing(project):
    own = {"Authorization": "Bearer secret", "Origin": "http://testserver", "Coder-Name": "first"}
    asker = client(project, token="secret", **own)
    sound = decision(hand(asker)[0])
    before = dump(project)
    for headers, body, status in [
        ({"Authorization": "Bearer wrong"}, {}, 401),
        ({"Origin": "http://other.example"}, {}, 403),
        ({"Origin": "null"}, {}, 403),
        ({"Sec-Fetch-Site": "same-site"}, {}, 403),
        ({"Content-Type": "text/plain"}, {}, 415),
        ({"Project-Key": "another"}, {}, 409),
        ({"Coder-Name": "%20"}, {}, 422),
        ({"Coder-Name": ""}, {}, 422),
        ({}, {"note": "x" * 5_000_000}, 413),
        ({}, {"note": "x" * 20_000}, 422),
        ({}, {"labels": ["g9"]}, 422),
        ({}, {"id": "0' OR 1 --"}, 422),
        ({}, {"stamp": ""}, 422),
    ]:
        assert asker.post("decide", json=sound | body, headers=headers).status_code == status, headers
    assert dump(project) == before
    assert asker.post("decide", json=sound).status_code == 200


def test_uploads_are_limited_and_searches_take_any_text(project, monkeypatch):
    monkeypatch.setattr(app, "MAX_UPLOAD_BYTES", 100)
    with client(project) as asker:
        assert asker.put("upload?name=big.csv", content=b"x" * 101).status_code == 413
        key = asker.put("upload?name=../june.csv", content=b"text,label\noak,g9\n").json()
        assert asker.post("add", json={"upload": key}).json()["detail"].startswith("_june.csv, ")
        assert "1 rows to code" in asker.post("add", json={"upload": key, "label": ""}).json()["text"]
        for query in ('" OR *', "NEAR(", "text: 7", "\0", "%", "\u0903"):
            for route in ("history", "categories"):
                assert asker.get(route, params={"query": query}).status_code == 200
        assert {entry["id"] for entry in asker.get("history?query=TEXT 17").json()} == {"17", "77"}


def test_messages_name_fields_and_not_flags():
    message = "'a--b' is wrong. Pass --id '', or pass --unknown-labels skip. Correct --quoting."
    assert worded_for_page(message) == (
        "'a--b' is wrong. Set “Id” to “None”, or set “Skip unknown labels”. "
        "Correct --quoting (on the command line only)."
    )
