from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from fastapi.testclient import TestClient
from projects import TAXONOMY, dump, exported, frame
from serving import serving

from taxolearn import Project, Taxonomy
from taxolearn._project import reviewing
from taxolearn._web.project import app

DECISION = {"id": "0", "labels": ["g0.0"], "by": "first"}


@pytest.fixture
def project(folder):
    """Sixty texts, each on two rows, and no model."""
    project = Project.create("project", Taxonomy({node: TAXONOMY.parents(node) for node in TAXONOMY}))
    project.set(double_code=0)
    project.add(frame(id=range(120), text=[f"text {number % 60}" for number in range(120)]))
    project.run()
    return project


def test_eight_reviewers_never_get_the_same_text(project):
    def review(name):
        texts = []
        with httpx.Client(base_url=f"http://127.0.0.1:{port}/api/", timeout=100) as client:
            while cards := client.post("next", json={"by": name, "holder": name, "n": 2}).json()["cards"]:
                client.post("decide", json=DECISION | {"id": cards[0]["id"], "by": name}).raise_for_status()
                texts.append(cards[0]["inputs"]["text"])
        return texts

    with serving(project, Project.review) as port, ThreadPoolExecutor(8) as pool:
        texts = [text for own in pool.map(review, "abcdefgh") for text in own]
        assert httpx.get(f"http://127.0.0.1:{port}/", headers={"Host": "other.example"}).status_code == 400
    assert len(texts) == len(set(texts)) == 60
    assert sorted(row["source"] for row in exported(project).values()) == ["match"] * 60 + ["person"] * 60


def test_a_row_is_kept_for_a_while_and_after_an_undo(project, monkeypatch):
    (card,) = project.next_rows("first")
    project.undo(project.decide(card.id, "g0.0", by="first"), by="first")
    assert project.next_rows("second")[0].inputs != card.inputs
    monkeypatch.setattr(reviewing, "LEASE_SECONDS", -1)
    assert project.next_rows("first")[0].id == card.id
    assert project.next_rows("third")[0].inputs == card.inputs


@pytest.mark.parametrize(
    ("headers", "body", "status"),
    [
        ({"Authorization": "Bearer wrong"}, {}, 401),
        ({"Origin": "http://other.example"}, {}, 403),
        ({"Origin": "null"}, {}, 403),
        ({"Sec-Fetch-Site": "same-site"}, {}, 403),
        ({"Content-Type": "text/plain"}, {}, 415),
        ({"Project-Key": "another"}, {}, 409),
        ({}, {"note": "x" * 5_000_000}, 413),
        ({}, {"note": "x" * 20_000}, 422),
        ({}, {"labels": ["g9"]}, 422),
        ({}, {"id": "0' OR 1 --"}, 422),
        ({}, {"by": " "}, 422),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_refused_decision_changes_nothing(project, headers, body, status):
    before = dump(project)
    own = {"Authorization": "Bearer secret", "Origin": "http://testserver"}
    with TestClient(app.build_app(project, "secret"), headers=own) as client:
        assert client.post("/api/decide", json=DECISION | body, headers=headers).status_code == status
        assert dump(project) == before
        assert client.post("/api/decide", json=DECISION).status_code == 200


def test_uploads_are_limited_and_searches_take_any_text(project, monkeypatch):
    monkeypatch.setattr(app, "MAX_UPLOAD_BYTES", 100)
    with TestClient(app.build_app(project, None)) as client:
        assert client.put("/api/upload?name=big.csv", content=b"x" * 101).status_code == 413
        key = client.put("/api/upload?name=../may.csv", content=b"text,label\noak,g9\n").json()
        assert client.post("/api/add", json={"upload": key}).json()["detail"].startswith("_may.csv, ")
        for query in ('" OR *', "NEAR(", "text: 7", "\0", "%"):
            for route in ("history", "categories"):
                assert client.get(f"/api/{route}", params={"query": query}).status_code == 200
        assert {entry["id"] for entry in client.get("/api/history?query=TEXT 17").json()} == {"17", "77"}
