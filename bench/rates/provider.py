"""A stand-in for a language-model API, on loopback, which enforces sliding limits of its own."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple, Self


class Request(NamedTuple):
    at: float
    body: dict[str, Any]
    tokens: int
    outcome: str  # served, overloaded or exceeded


class Provider(ThreadingHTTPServer):
    """A call costs a token for each word of its prompt, and those of its reply: `reply`, or a third of `max_tokens`.

    Every `overload` calls, it refuses one although the limits allow it, and asks for a wait of a sixtieth of a period.
    """

    request_queue_size = 256

    def __init__(self, requests: int, tokens: int, per: float, latency: float, overload: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests, self.tokens, self.per, self.latency, self.overload = requests, tokens, per, latency, overload
        self.url, self.wait = f"http://127.0.0.1:{self.server_port}", per / 60
        self.log: list[Request] = []
        self._mutex = threading.Lock()

    def judge(self, body: dict[str, Any]) -> Request:
        cost = len(body.get("prompt", "").split()) + (body.get("reply") or body["max_tokens"] // 3)
        with self._mutex:
            now = time.monotonic()
            window = [it.tokens for it in self.log if it.outcome == "served" and it.at > now - self.per]
            outcome = "served" if (len(self.log) + 1) % self.overload else "overloaded"
            if len(window) >= self.requests or sum(window) + cost > self.tokens:
                outcome = "exceeded"
            self.log.append(Request(now, body, cost, outcome))
            return self.log[-1]

    def calls(self, outcome: str) -> list[Request]:
        return [it for it in self.log if it.outcome == outcome]

    def use(self, end: float) -> float:
        """The mean share of the token limit that its window held, from when it could first be full until `end`."""
        start = self.log[0].at + self.per
        held = sum(it.tokens * max(min(it.at + self.per, end) - max(it.at, start), 0) for it in self.calls("served"))
        return held / (end - start) / self.tokens

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Provider

    def do_POST(self) -> None:
        call = self.server.judge(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if call.outcome == "served":
            time.sleep(self.server.latency)
            self.send_response(200)
            reply = {"text": "An answer.", "tokens": call.tokens}
        else:
            self.send_response(429)
            self.send_header("Retry-After", str(self.server.wait))
            reply = {"retry_after": self.server.wait}
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_: object) -> None:
        pass
