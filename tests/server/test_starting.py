import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
import psutil
import pytest
from serving import TEXT, serving

from taxolearn._web.processes import Connection
from taxolearn.server import serve

HEAD = (
    b"POST /predict HTTP/1.1\r\nHost: localhost\r\n"
    b"Content-Type: application/json\r\nContent-Length: 14\r\n\r\n"
)


def client_at(port, **options):
    return httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=200, **options)


def connected(port, sent):
    connection = socket.create_connection(("127.0.0.1", port), timeout=8)
    connection.sendall(sent)
    return connection


@pytest.mark.parametrize(
    ("options", "refused"),
    [
        ({}, {"other.example", "proxy.example:443", "localhost.other.example", "127.0.0.1.other.example"}),
        (
            {"allowed_hosts": "Proxy.example"},
            {"other.example", "localhost.other.example", "127.0.0.1.other.example"},
        ),
        ({"allowed_hosts": ["*"]}, set()),
        ({"token": "secret"}, set()),
    ],
)
def test_the_host_check(model_path, options, refused):
    hosts = ["LOCALHOST:1", "127.0.0.1", "[::1]:80", "other.example", "proxy.example:443"]
    hosts += ["localhost.other.example", "127.0.0.1.other.example"]
    with serving(model_path, **options) as port, client_at(port) as client:
        for host in hosts:
            response = client.get("/taxonomy", headers={"Host": host, "Authorization": "Bearer secret"})
            assert response.status_code == (400 if host in refused else 200), host
            assert ("--allow-host" in response.text) == (host in refused)


def test_the_schema_and_redirects_keep_the_root_path(model_path):
    with serving(model_path, root_path="/codes/") as port, client_at(port) as client:
        assert client.get("/openapi.json").json()["servers"] == [{"url": "/codes"}]
        assert client.get("/model/").headers["location"] == f"http://127.0.0.1:{port}/codes/model"
        assert client.get("/model").json()["n_labels"] == 20


@pytest.mark.parametrize(
    "options", [{"root_path": "codes"}, {"allowed_hosts": ["https://proxy.example"]}, {"workers": 0}]
)
def test_bad_options(model_path, options):
    with pytest.raises(ValueError, match="must be"):
        serve(model_path, port=0, **options)


def test_stalled_clients_are_dropped_and_slow_ones_are_not(model_path, monkeypatch):
    monkeypatch.setattr(Connection, "_patience", 1.0)
    with serving(model_path) as port:
        stalled = [connected(port, sent) for sent in (b"", HEAD[:30], HEAD, HEAD + b'{"in')]
        with connected(port, HEAD) as slow:
            for part in (b'{"in', b'put"', b': "', b'a"}'):
                time.sleep(0.3)
                slow.sendall(part)
            assert slow.recv(12) == b"HTTP/1.1 200"
        for connection in stalled:
            with connection:
                assert connection.recv(100) == b""


def test_headers_have_a_limit(model_path):
    with serving(model_path) as port, connected(port, HEAD[:-2] + b"Long: " + b"a" * 100_000) as connection:
        assert connection.recv(12) == b"HTTP/1.1 400"


@contextmanager
def command(*arguments):
    """The real command, in a process that cannot import scikit-learn. Yields the process and its port."""
    code = "import sys; sys.modules['sklearn'] = None; from taxolearn._cli import main; main()"
    with subprocess.Popen(
        [sys.executable, "-c", code, "serve", *arguments, "--port", "0"],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TAXOLEARN_TOKEN": "secret"},
    ) as process:
        try:
            yield process, int(re.search(r"http://127.0.0.1:(\d+)/", process.stderr.readline())[1])
        finally:
            process.terminate()


def test_workers_answer_and_stop_in_spite_of_a_stalled_client(model_path):
    with command(model_path, "--workers", "2") as (process, port):
        with client_at(port, headers={"Authorization": "Bearer secret", "Connection": "close"}) as client:
            for _ in range(20):
                assert client.post("/predict", json={"input": TEXT}).json()["suggestions"][0]["id"] == "g1.2"
            workers = [
                each for each in psutil.Process(process.pid).children() if "spawn_main" in str(each.cmdline())
            ]
            assert len(workers) == 2
            assert "taxolearn_confidence_count 20.0" in client.get("/metrics").text
            with connected(port, HEAD[:-2] + b"Authorization: Bearer secret\r\n\r\n{"):
                client.get("/health")
                process.terminate()
                process.wait(60)
        assert "Traceback" not in process.stderr.read()
    assert not any(worker.is_running() for worker in workers)
