"""The web server in front of each API."""

import gc
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from cheroot.wsgi import Server


def _front(application: WSGIApplication) -> WSGIApplication:
    """Logs each request, and keeps a connection fit for the next one, as Apache would."""

    def answer(request: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        started = time.monotonic()
        body = request["wsgi.input"]
        line = f"{request['REQUEST_METHOD']} {request['REQUEST_URI']}"
        statuses: list[str] = []

        def start(status: str, *rest: Any) -> Callable[[bytes], object]:
            took = (time.monotonic() - started) * 1000
            sys.stderr.write(f"{time.strftime('%F %T')} {line} -> {status[:3]} in {took:.0f} ms\n")
            statuses.append(status[:3])
            return start_response(status, *rest)

        response = application(request, start)
        # The server would take the rest of a refused chunked upload for the next request.
        while body.read(1 << 20):
            pass
        # Zun gives its 204 a body, which would be read as the start of the next response.
        return [] if statuses == ["204"] else response

    return answer


def serve(application: WSGIApplication, port: int) -> None:
    server = Server(("127.0.0.1", port), _front(application), numthreads=24, request_queue_size=256)
    server.timeout = 600
    server.keep_alive_conn_limit = None
    # What is loaded by now stays for good, so the collector need not walk it again and again.
    gc.freeze()
    # A single query makes more objects than the default of 700, and most are freed without the collector.
    gc.set_threshold(50_000)
    gc.enable()
    server.start()
