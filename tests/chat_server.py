"""A stand-in for a language model's server, on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


def completion(content, *, tokens=5000, finish_reason="stop"):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": content},
        "finish_reason": finish_reason,
    }
    return 200, {"choices": [choice], "usage": {"prompt_tokens": tokens, "completion_tokens": 7}}


def coded(code, confidence=0.9, **more):
    return completion(json.dumps({"code": code, "confidence": confidence}), **more)


def failure(status, code=None, message="No."):
    return status, {"error": {"message": message, "code": code}}


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def chat_server(answer):
    """`answer` takes a request, and gives a status and a body. Yields the `url` and the `requests` so far."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            prefix, content = (message["content"] for message in body["messages"])
            asked = json.loads(content)
            request = SimpleNamespace(body=body, prefix=prefix, headers=self.headers, **asked)
            request.text = " ".join(asked["row"].values())
            requests.append(request)
            status, reply = answer(request)
            data = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
            self.send_response(status)
            self.send_header("Content-Type", "text/html" if isinstance(reply, str) else "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.send_header("Retry-After-Ms", "1")
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *_):
            pass

    with _Server(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # a client that timed out has hung up
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}/v1", requests=requests)
        finally:
            server.shutdown()
