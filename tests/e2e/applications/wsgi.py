"""Usage: wsgi.py PORT LOG_PORT, with conf/middleware on PYTHONPATH."""

import sys
import time
from typing import Any
from wsgiref.simple_server import make_server

from pinbad_wsgi import report, timer  # type: ignore[import]


def application(environ: dict[str, Any], start_response: Any) -> list[bytes]:
    path = environ["PATH_INFO"]
    if path == "/fail":
        raise RuntimeError("failed")
    if path.startswith("/cart"):
        environ["pinbad"]["route"] = "/cart"
        with timer(environ, group="db"):
            time.sleep(0.03)
    start_response("404 Not Found" if path == "/missing" else "200 OK", [])
    return [b"ok"]


make_server("127.0.0.1", int(sys.argv[1]), report(application, ("127.0.0.1", int(sys.argv[2])))).serve_forever()
