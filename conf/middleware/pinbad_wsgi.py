"""Reports each request of a WSGI application to pinbad, which needs access_log_port = 30003.

    application = report(application)

    environ["pinbad"]["route"] = "/cart"                    # In a view. Both are optional.
    with timer(environ, group="db", server="db1"): ...
"""

import json
import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any


def report(application: Any, address: tuple[str, int] = ("127.0.0.1", 30003)) -> Any:
    sender = socket.socket(type=socket.SOCK_DGRAM)

    def reporting(environ: dict[str, Any], start_response: Any) -> Iterator[bytes]:
        began = time.monotonic()
        path = environ.get("SCRIPT_NAME", "") + environ.get("PATH_INFO", "")
        line = environ["pinbad"] = {
            "host": socket.gethostname(), "server": environ["SERVER_NAME"], "schema": environ["wsgi.url_scheme"],
            "uri": path.encode("latin-1").decode(errors="replace"), "method": environ["REQUEST_METHOD"], "timers": []}

        def start(status: str, *rest: Any) -> Any:
            line["status"] = status[:3]
            return start_response(status, *rest)

        body: Iterable[bytes] = ()
        try:
            body = application(environ, start)
            for chunk in body:
                line["bytes"] = line.get("bytes", 0) + len(chunk)
                yield chunk
        except Exception:
            line["status"] = 500
            raise
        finally:
            line["time"] = time.monotonic() - began
            with suppress(OSError):  # Statistics must never fail a request.
                sender.sendto(json.dumps(line).encode(), socket.MSG_DONTWAIT, address)
            getattr(body, "close", lambda: None)()

    return reporting


@contextmanager
def timer(environ: dict[str, Any], **tags: str) -> Iterator[None]:
    began = time.monotonic()
    try:
        yield
    finally:
        environ["pinbad"]["timers"].append({"tags": tags, "time": time.monotonic() - began})
