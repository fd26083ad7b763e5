"""The live page's HTTP server. It binds loopback, and answers no page but its own.

GET /                 the page, with no long list filled
GET /status?have=V    the strip's status, and the outline of the data unless its version is V
GET /pieces?names=A,B the pieces of these names
GET /review?stem=S    the verdicts of the dive whose files have this stem
PUT /review?stem=S    replaces them, if `If-Match` is their present revision
"""

import os
import re
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from auvdetect.errors import InputError
from auvdetect.review import MAX_BYTES
from auvdetect.shore.live.pieces import to_json
from auvdetect.shore.live.verdicts import ChangedMeanwhile

if TYPE_CHECKING:
    from auvdetect.shore.live.watch import Watch

# The port is left open, for a browser that comes through an SSH tunnel.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)
_JSON, _TEXT = "application/json", "text/plain; charset=utf-8"
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class PageServer(ThreadingTCPServer):
    daemon_threads = True
    # On Windows this would let two servers share a port.
    allow_reuse_address = os.name != "nt"

    def __init__(self, watch: "Watch", port: int) -> None:
        self.watch = watch
        try:
            super().__init__(("127.0.0.1", port), _Request)
        except OSError as error:
            raise InputError(f"port {port}: {str(error.strerror).lower()}; choose another with --port") from None
        self.url = f"http://127.0.0.1:{self.server_address[1]}/"

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A browser that goes away in mid-answer is no fault."""
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class _Request(BaseHTTPRequestHandler):
    server: PageServer
    timeout = 60

    def do_GET(self) -> None:
        if not self._is_from_own_page():
            return self._answer(HTTPStatus.FORBIDDEN, f"Type this address in the browser: {self.server.url}")
        path, _, query = self.path.partition("?")
        try:
            self._route(path, dict(parse_qsl(query)))
        except ChangedMeanwhile:
            self._answer(HTTPStatus.CONFLICT, "the verdicts or the data have changed meanwhile")
        except InputError as error:
            self._answer(HTTPStatus.BAD_REQUEST, str(error))

    do_PUT = do_GET

    def _is_from_own_page(self) -> bool:
        """`Host` shows a site that has pointed its own name at loopback, and the other two a site that asks openly."""
        host = self.headers.get("Host", "")
        return (
            _OWN_HOST.fullmatch(host) is not None
            and self.headers.get("Origin") in (None, f"http://{host}")
            and self.headers.get("Sec-Fetch-Site") in (None, "same-origin", "none")
        )

    def _route(self, path: str, query: dict[str, str]) -> None:
        watch = self.server.watch
        match self.command, path:
            case "GET", "/":
                self._answer(HTTPStatus.OK, watch.page(), "text/html; charset=utf-8")
            case "GET", "/status":
                self._answer(HTTPStatus.OK, watch.status(query.get("have")), _JSON)
            case "GET", "/pieces":
                self._answer(HTTPStatus.OK, watch.pieces(query.get("names", "").split(",")), _JSON)
            case "GET", "/review":
                revision, text = watch.verdicts(query.get("stem", "")).read()
                self._answer(HTTPStatus.OK, to_json({"revision": revision, "text": text}), _JSON)
            case "PUT", "/review":
                content = self._content()
                revision = watch.verdicts(query.get("stem", "")).replace(self.headers.get("If-Match", ""), content)
                self._answer(HTTPStatus.OK, to_json({"revision": revision}), _JSON)
            case _:
                self._answer(HTTPStatus.NOT_FOUND, "there is no such page")

    def _content(self) -> bytes:
        length = self.headers.get("Content-Length", "")
        if not re.fullmatch("[0-9]{1,10}", length) or int(length) > MAX_BYTES:
            raise InputError(f"a review must state its length, of at most {MAX_BYTES >> 20} MiB")
        return self.rfile.read(int(length))

    def _answer(self, status: HTTPStatus, body: str | bytes, kind: str = _TEXT) -> None:
        content = body.encode(errors="replace") if isinstance(body, str) else body
        self.send_response(status)
        for name, value in (_HEADERS | {"Content-Type": kind, "Content-Length": str(len(content))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        """The page asks every second, which would bury the warnings."""
