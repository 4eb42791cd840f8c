"""Load the server from many clients on loopback, and swap its model halfway.

    python benchmarks/server.py DATA

DATA is one task's folder, as for peers.py.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from itertools import cycle
from pathlib import Path
from threading import Thread

import numpy as np
import psutil
from tasks import TextTask

from taxolearn import TextClassifier

HOST = "127.0.0.1"
PERIODS = 6


def health(port):
    with closing(HTTPConnection(HOST, port, timeout=30)) as connection:
        connection.request("GET", "/health")
        return json.load(connection.getresponse())


@contextmanager
def serving(model):
    """Yield the port and the process of a server that is ready."""
    code = (
        "import logging, sys; from taxolearn.server import serve; "
        "logging.basicConfig(level='INFO'); serve(sys.argv[1], port=0)"
    )
    with subprocess.Popen([sys.executable, "-c", code, model], stderr=subprocess.PIPE, text=True) as server:
        try:
            line = server.stderr.readline()
            if f"http://{HOST}:" not in line:
                sys.exit(f"The server did not start: {line}")
            port = int(line.rpartition(":")[2].strip("/\n"))
            Thread(target=sys.stderr.writelines, args=[server.stderr], daemon=True).start()
            health(port)
            yield port, psutil.Process(server.pid)
        finally:
            server.terminate()


def client(port, texts, deadline):
    """Ask about one text after another. Give each request's start, duration and success."""
    results = []
    with closing(HTTPConnection(HOST, port, timeout=30)) as connection:
        for text in cycle(texts):
            if (start := time.monotonic()) >= deadline:
                break
            body = json.dumps({"input": text, "precision": 0.95}).encode()
            try:
                connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
                succeeded = bool(json.load(connection.getresponse()).get("suggestions"))
            except (OSError, HTTPException, ValueError):
                succeeded = False
                connection.close()
            results.append((start, time.monotonic() - start, succeeded))
    return results


def line(title, results, seconds, memory):
    median, p99 = 1000 * np.percentile(results[:, 1], [50, 99]) if len(results) else (np.nan, np.nan)
    failed = len(results) - int(results[:, 2].sum())
    figures = len(results) / seconds, median, p99, failed, memory / 1e6
    return f"| {title} | " + " | ".join(f"{figure:,.0f}" for figure in figures) + " |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--clients", type=int, default=32)
    options = parser.parse_args()
    task = TextTask(options.data)
    texts = task.rows("test")[0]
    period, memory = options.seconds / PERIODS, []

    with tempfile.TemporaryDirectory() as folder:
        served, successor = Path(folder, "served.model"), Path(folder, "successor.model")
        for seed, path in enumerate([served, successor]):
            TextClassifier(task.taxonomy, random_state=seed).fit(*task.rows("train")).save(path)
        with serving(served) as (port, server), ThreadPoolExecutor(options.clients) as pool:
            start = time.monotonic()
            clients = [
                pool.submit(client, port, texts[at :: options.clients], start + options.seconds)
                for at in range(options.clients)
            ]
            for done in range(1, PERIODS + 1):
                time.sleep(max(0, start + done * period - time.monotonic()))
                memory.append(server.memory_info().rss)
                if done == PERIODS // 2:
                    successor.replace(served)
            swapped = health(port)["generation"] == 2
            results = np.array([result for finished in clients for result in finished.result()])

    print("| Seconds | Requests a second | Median, ms | p99, ms | Failed | Memory, MB |\n" + "|---" * 6 + "|")
    for at, held in enumerate(memory):
        during = results[(results[:, 0] - start) // period == at]
        print(line(f"{at * period:g} to {(at + 1) * period:g}", during, period, held))
    print(line("All", results, options.seconds, max(memory)))
    outcome = "was" if swapped else "was not yet"
    print(
        f"\nThe file was replaced at {options.seconds / 2:g} s. The new model {outcome} serving at the end."
    )
    sys.exit(0 if swapped and results[:, 2].all() else 1)


if __name__ == "__main__":
    main()
