import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from click.testing import CliRunner
from fastapi.testclient import TestClient
from jsonschema import validate
from prometheus_client.parser import text_string_to_metric_families
from serving import MARKUP, TEXT
from support import topic_texts

from taxolearn import TextClassifier, TreeClassifier, load
from taxolearn._cli.predict import serve as command
from taxolearn._web.model import answering, watching
from taxolearn.server import create_app, serve

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def client(model_path):
    with TestClient(create_app(model_path, max_body_bytes=20_000, max_batch=100, examples=True)) as client:
        yield client


def client_of(model, folder):
    model.save(folder / "other.model")
    return TestClient(create_app(folder / "other.model"))


def best(client, row):
    return client.post("/predict", json={"input": row}).json()["suggestions"][0]["id"]


def test_a_guarantee_for_new_texts_is_not_claimed_for_a_known_one(tmp_path):
    texts, labels = topic_texts(600, noise=0.05)
    model = TextClassifier(preset="fast").fit([*texts, *["Crumbs"] * 300], [*labels, *["g0.0"] * 300])
    fresh = topic_texts(600, noise=0.05, seed=1)

    def are_guaranteed(client):
        requests = [("/predict", {"input": text}) for text in (fresh[0][0], "Crumbs")]
        requests.append(("/predict/batch", {"inputs": [fresh[0][0], "Crumbs"]}))
        responses = (client.post(route, json=body | {"precision": 0.8}) for route, body in requests)
        return [response.json()["promise"]["guaranteed"] for response in responses]

    with client_of(model.calibrate(*fresh), tmp_path) as client:
        assert are_guaranteed(client) == [True, False, False]
    model.calibrate(fresh[0] + ["Crumbs"] * 400, fresh[1] + ["g0.0"] * 400)
    with client_of(model, tmp_path) as client:
        assert are_guaranteed(client) == [True, True, True]


def test_every_operation_keeps_to_the_schema(client):
    schema = client.get("/openapi.json").json()
    bodies = {
        "/predict": {"input": TEXT, "precision": 0.9, "within": ["g1"], "examples": 2},
        "/predict/batch": {"inputs": [TEXT, {"text": ""}], "k": 100},
        "/explain": {"input": TEXT},
    }

    def check(value, part):
        validate(value, part["content"]["application/json"]["schema"] | {"components": schema["components"]})

    assert set(schema["paths"]) == {*bodies, "/health", "/model", "/taxonomy", "/taxonomy/search"}
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            check(client.request(method, path, json=bodies.get(path)).json(), operation["responses"]["200"])
            if path in bodies:
                check(bodies[path], operation["requestBody"])
                check(client.post(path, json={}).json(), operation["responses"]["4XX"])
    assert client.get("/docs").status_code == client.get("/redoc").status_code == 404


@pytest.mark.parametrize("restriction", [{}, {"within": "g1"}, {"outside": ["g1", "g2"]}])
def test_answers_are_those_of_the_library(client, model_path, restriction):
    texts, model = ["", *topic_texts(60, seed=1)[0]], load(model_path)
    answer = client.post(
        "/predict/batch", json={"inputs": texts, "k": 2, "precision": 0.9, **restriction}
    ).json()
    rows, (labels, confidence) = answer["predictions"], model.predict_top_k(texts, 2, **restriction)
    assert [[found["id"] for found in row["suggestions"]] for row in rows] == labels.tolist()
    assert [[found["confidence"] for found in row["suggestions"]] for row in rows] == confidence.tolist()
    decisions = [tuple(row["decision"][key] for key in ("id", "confidence", "action")) for row in rows]
    assert decisions == model.decide(texts, 0.9, **restriction).tolist()
    statement = str(model.promise(0.9, **restriction))
    assert answer["promise"] == {"guaranteed": False, "statement": statement, "drift": []}
    assert answer["model_id"] == model.model_id_


def test_the_wrong_feed_gets_no_promise_in_a_batch_or_row_by_row(model_path):
    client, strays = (
        TestClient(create_app(model_path)),
        [f"{TEXT} set a timer for {n} minutes" for n in range(30)],
    )

    def actions(**options):
        answers = [
            client.post("/predict", json={"input": x, "precision": 0.8, **options}).json() for x in strays
        ]
        return [(answer["decision"]["action"], bool(answer["promise"]["drift"])) for answer in answers]

    batch = client.post("/predict/batch", json={"inputs": strays, "precision": 0.8}).json()
    assert {row["decision"]["action"] for row in batch["predictions"]} == {"review"}
    assert "No precision is promised" in batch["promise"]["statement"]
    assert set(actions(ignore_drift=True)) == {("accept", False)}
    assert actions() == [("accept", False)] * 19 + [("review", True)] * 11
    assert "taxolearn_drifted_rows_total 41" in client.get("/metrics").text


def test_waiting_requests_share_a_batch_and_get_their_own_answers(client, monkeypatch):
    bodies = [
        {"input": text, "k": 1 + at % 2, "precision": 0.9}
        for at, text in enumerate(topic_texts(16, seed=2)[0])
    ]
    bodies[5]["input"] = {"title": "a"}
    alone = [client.post("/predict", json=body).json() for body in bodies]
    sizes, predictions = [], answering.predictions

    def slowly(model, inputs, *options):
        sizes.append(len(inputs))
        time.sleep(0.1)
        return predictions(model, inputs, *options)

    monkeypatch.setattr(answering, "predictions", slowly)
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda body: client.post("/predict", json=body).json(), bodies)) == alone
    assert max(sizes) > 2
    assert alone[5]["detail"].startswith("Input 0")


def test_metrics_count_answers_and_hold_nothing_that_a_client_sent(model_path):
    client, texts = TestClient(create_app(model_path)), topic_texts(30, seed=1)[0]
    client.post("/predict", json={"input": texts[0], "precision": 0.9})
    client.post("/predict/batch", json={"inputs": texts[1:], "precision": 0.9})
    client.get("/taxonomy?node=private"), client.get("/private"), client.request("PRIVATE", "/model")
    text = client.get("/metrics").text
    figures = {
        (sample.name.removeprefix("taxolearn_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    decided = load(model_path).decide(texts, 0.9)
    for action in ("accept", "parent", "review"):
        assert figures["decisions_total", action] == (decided.decision == action).sum()
    assert figures["confidence_sum",] == pytest.approx(load(model_path).predict_top_k(texts, 1)[1].sum())
    assert figures["requests_total", "/taxonomy", "422"] == figures["requests_total", "other", "404"] == 1
    assert figures["request_seconds_count", "/predict"] == figures["model_generation",] == 1
    assert "private" not in text.lower()


def test_examples_are_training_rows_with_their_labels(client, model_path):
    texts, labels = topic_texts(2000)
    rows = client.post("/predict/batch", json={"inputs": [TEXT, ""], "examples": 3}).json()["predictions"]
    assert (len(rows[0]["examples"]), rows[1]["examples"]) == (3, [])
    assert {(each["text"], each["id"]) for each in rows[0]["examples"]} <= set(
        zip(texts, labels, strict=True)
    )
    assert client.post("/explain", json={"input": TEXT}).json()["examples"] == rows[0]["examples"]
    assert client.post("/predict", json={"input": TEXT}).json()["examples"] is None
    discreet = TestClient(create_app(model_path))
    assert discreet.get("/model").json()["has_examples"] is False
    assert discreet.post("/explain", json={"input": TEXT}).json()["examples"] == []
    assert "--examples" in discreet.post("/predict", json={"input": TEXT, "examples": 1}).json()["detail"]


def test_an_empty_batch(client):
    assert client.post("/predict/batch", json={"inputs": []}).json()["predictions"] == []


def test_explain(client):
    found = client.post("/explain", json={"input": TEXT}).json()
    assert found["answer"]["path"] == [{"id": "g1", "name": "One"}, {"id": "g1.2", "name": MARKUP}]
    for step in found["steps"]:
        assert step["bias"] + sum(step["contributions"].values()) == pytest.approx(step["margin"], abs=1e-4)


def test_browsing(client):
    assert [root["n_children"] for root in client.get("/taxonomy").json()["children"]] == [5] * 4 + [1]
    page = client.get("/taxonomy", params={"node": "g1", "offset": 3, "limit": 1}).json()
    assert (page["n_children"], [child["id"] for child in page["children"]]) == (5, ["g1.3"])
    assert "Not in the taxonomy" in client.get("/taxonomy?node=g9").json()["detail"]


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ('{"inputs": ["a"', 422, "JSON"),
        ('{"inputs": ["a"], "precison": 0.9}', 422, "precison"),
        ('{"inputs": ["a"], "precision": NaN}', 422, "precision"),
        ('{"inputs": ["a"], "k": 101}', 422, "100"),
        ('{"inputs": ["a"], "within": "g9"}', 422, "Not in the taxonomy"),
        ('{"inputs": ["a"], "within": "\\ud800"}', 422, "Not in the taxonomy"),
        ('{"inputs": ["a"], "within": []}', 422, "none of the model's labels"),
        ('{"inputs": ["a", null]}', 422, "Input 1"),
        ('{"inputs": [{"title": "a"}]}', 422, "lacks the columns 'text'"),
        ('{"inputs": [{"text": ["a"]}]}', 422, "not a text"),
        pytest.param("[" * 10_000, 400, "parsing", id="deep"),
        pytest.param(json.dumps({"inputs": ["a"] * 101}), 413, "limit is 100", id="many"),
        pytest.param(json.dumps({"inputs": ["a" * 20_000]}), 413, "20,000 bytes", id="long"),
    ],
)
def test_refusals(client, body, status, message):
    response = client.post("/predict/batch", content=iter([body.encode()]), headers=JSON)
    assert response.status_code == status
    assert message in response.json()["detail"]


def test_half_a_surrogate_pair_is_refused(client):
    for path in ("/predict", "/explain"):
        assert (
            client.post(path, content=json.dumps({"input": f"{TEXT}\ud83d"}), headers=JSON).status_code == 422
        )


def test_a_text_too_long_to_explain(model_path):
    client, long = TestClient(create_app(model_path)), {"input": {"text": "word " * 20_001}}
    assert "100,000 characters" in client.post("/explain", json=long).json()["detail"]
    assert client.post("/predict", json=long).status_code == 200


def test_a_body_must_be_json(client):
    assert client.post("/predict", data={"input": "a"}).status_code == 415


def test_the_token_guards_every_route_that_knows_the_model(model_path):
    client = TestClient(create_app(model_path, token="secret"))
    for path, operations in client.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            assert ("security" in operation) == (path != "/health")
            for headers in ({}, {"Authorization": "Bearer secre"}, {"Authorization": "Basic secret"}):
                assert client.request(method, path, headers=headers).status_code == (
                    401 if "security" in operation else 200
                )
    assert client.get("/metrics").status_code == 401
    assert client.get("/model", headers={"Authorization": "Bearer secret"}).json()["n_labels"] == 20


def test_an_empty_token_variable_is_an_error(model_path):
    result = CliRunner().invoke(command, [str(model_path)], env={"TAXOLEARN_TOKEN": ""})
    assert "token is empty" in str(result.exception)


def test_a_port_in_use(model_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(ValueError, match="another port"):
        serve(model_path, port=taken.getsockname()[1])


def test_several_columns_and_label_sets(tmp_path):
    columns = {"title": ["red pear", "iron saw"] * 5, "price": [1, 20] * 5}
    client = client_of(TextClassifier(calibrated=False).fit(columns, [[1, 2], [3]] * 5), tmp_path)
    row = {"title": "red pear", "price": None, "other": 1}
    assert [label["id"] for label in client.post("/predict", json={"input": row}).json()["labels"]] == [
        "1",
        "2",
    ]
    assert best(client, ["iron saw", 20]) == "3"
    assert client.post("/explain", json={"input": row}).json()["answer"]["id"] in "12"
    assert "'title', 'price'" in client.post("/predict", json={"input": "saw"}).json()["detail"]
    assert "not calibrated" in client.post("/predict", json={"input": row, "precision": 0.9}).json()["detail"]


def test_a_matrix_model(tmp_path):
    client = client_of(TreeClassifier().fit(np.eye(3), ["a", "b", "c"]), tmp_path)
    assert best(client, [0, 1, 0]) == best(client, {"1": 1.0}) == "b"
    assert client.post("/explain", json={"input": [0, 0, 1]}).json()["answer"]["id"] == "c"
    for row in ("a", [1, 0], {"3": 1}, {"-1": 1}, [0, None, 0], [0, 10**400, 0]):
        assert client.post("/predict", json={"input": row}).status_code == 422


def test_swapping_fails_no_request(tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "POLL_SECONDS", 0.01)
    old, new = (TreeClassifier().fit(np.eye(2), [label, "other"]) for label in ("old", "new"))

    def answers_until(health):
        seen = set()
        for _ in range(2000):
            seen.update(pool.map(lambda _: best(client, [1, 0]), range(4)))
            if client.get("/health").json() == {"status": "ok", **health}:
                return seen
            time.sleep(0.01)
        pytest.fail(f"The server never reported {health}.")

    with client_of(old, tmp_path) as client, ThreadPoolExecutor(4) as pool:
        path = tmp_path / "other.model"
        path.write_bytes(path.read_bytes()[:-1])
        assert answers_until({"generation": 1, "reload_failed": True}) == {"old"}
        new.save(path)
        assert answers_until({"generation": 2, "reload_failed": False}) <= {"old", "new"}
        path.unlink()
        assert answers_until({"generation": 2, "reload_failed": True}) == {"new"}


def test_many_numbers_are_not_read_on_the_event_loop(model_path):
    model, options = load(model_path)._model, answering.AnswerOptions()
    assert answering.is_quick(model, [[0.5] * 300], options)
    for row in ([0.5] * 300, {"vector": [0.5] * 300}):
        assert not answering.is_quick(model, [row] * 60, options)
