"""The page's server. It listens on 127.0.0.1, and answers only requests from its own page."""

import json
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any, Self

from echoform.errors import EchoformError

_HOST = "127.0.0.1"
_FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/results.js": ("results.js", "text/javascript"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_KEEP_ALIVE_SECONDS = 5.0


class PageServer(ThreadingHTTPServer):
    """Only the newest event of each kind is kept, so a slow viewer skips and delays nobody."""

    def __init__(self, port: int):
        try:
            super().__init__((_HOST, port), _Handler)
        except (OSError, OverflowError) as error:
            cause = f"the page cannot be served on port {port} ({error})"
            raise EchoformError(cause, "Choose another --port, or leave it out.") from None
        self.address = f"http://{_HOST}:{self.server_port}/"
        self.viewers: set[object] = set()
        self._changed, self._is_open = threading.Condition(), True
        self._events: dict[str, dict[str, Any]] = {}

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.1], daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        with self._changed:
            self._is_open = False
            self._changed.notify_all()
        self.shutdown()
        self.server_close()

    def publish(self, kind: str, event: dict[str, Any]) -> None:
        with self._changed:
            self._events[kind] = event
            self._changed.notify_all()

    def news(self, sent: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]] | None:
        """Waits for events other than those `sent`. None once the server has closed."""

        def unsent() -> dict[str, dict[str, Any]]:
            return {kind: e for kind, e in self._events.items() if e is not sent.get(kind)}

        with self._changed:
            self._changed.wait_for(lambda: unsent() or not self._is_open, _KEEP_ALIVE_SECONDS)
            return unsent() or ({} if self._is_open else None)


class _Handler(BaseHTTPRequestHandler):
    server: PageServer
    timeout = 10.0
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(OSError):  # the viewer has gone
            super().handle()

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if not self._is_own():
            self.send_error(HTTPStatus.FORBIDDEN, explain=f"Type {self.server.address} in yourself")
        elif path == "/events":
            self._begin("text/event-stream")
            self._send_events()
        elif path in _FILES:
            name, kind = _FILES[path]
            self._begin(kind)
            self.wfile.write(files("echoform.live").joinpath("page", name).read_bytes())
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def end_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.send_header(name, value)
        super().end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not worth a line on the terminal."""

    def _is_own(self) -> bool:
        """Another site's page says where it is from; one that points its own name at this
        address is given away by that name. The port may differ, through an SSH tunnel."""
        host = self.headers.get("Host", "")
        return (
            host.partition(":")[0] in (_HOST, "localhost")
            and self.headers.get("Origin") in (None, f"http://{host}")
            and self.headers.get("Sec-Fetch-Site") in (None, "none", "same-origin")
        )

    def _begin(self, kind: str) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.end_headers()

    def _send_events(self) -> None:
        sent: dict[str, dict[str, Any]] = {}
        self.server.viewers.add(self)
        try:
            while (news := self.server.news(sent)) is not None:
                sent |= news
                events = (f"event: {kind}\ndata: {json.dumps(e)}\n\n" for kind, e in news.items())
                self.wfile.write(("".join(events) or ":\n\n").encode())
        finally:
            self.server.viewers.discard(self)
