"""Starting the server, and opening the browser on it."""

import signal
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from functools import partial
from types import FrameType

import uvicorn

from farr.app.guard import HOST, Guard
from farr.app.screens.opening import open_path
from farr.app.server import Server
from farr.app.session import Session
from farr.app.worker import Worker
from farr.core.errors import FarrError
from farr.data.examples import example
from farr.operations.table import operations
from farr.publish.report.reporting import report


class LocalServer(uvicorn.Server):
    """`run` serves until Ctrl-C. With port 0, the system chooses a free one."""

    def __init__(self, session: Session, file: str | None = None, port: int = 0) -> None:
        self.session, self.worker, self.has_warned = session, Worker(), False
        if file is not None:
            self.worker.start(open_path(self.session, file))
        try:
            self.listener = socket.create_server((HOST, port))
        except OSError as error:
            raise FarrError(f"Cannot use port {port}: {error.strerror}. Choose another.") from None
        self.guard = Guard(Server(self.session, self.worker).app, self.listener.getsockname()[1])
        settings = {"lifespan": "off", "ws": "none", "proxy_headers": False, "access_log": False}
        super().__init__(uvicorn.Config(self.guard, log_level="warning", **settings))  # type: ignore[arg-type]

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if sig == signal.SIGINT and not (self.session.is_saved or self.has_warned):
            self.has_warned = True
            warning = "The study is not saved. Save it in the page, or press Ctrl-C again to quit."
            print(f"\n{warning}", file=sys.stderr)
            return
        self.worker.cancel()
        super().handle_exit(sig, frame)


def serve(session: Session, file: str | None, port: int, opens_browser: bool) -> None:
    server = LocalServer(session, file, port)
    server.worker.start(_warm_up)
    print(f"Farr is at {server.guard.address}\nIt runs on this computer alone. Ctrl-C stops it.")
    sys.stdout.flush()
    if opens_browser:
        opening = partial(webbrowser.open, server.guard.first_address)
        threading.Thread(target=opening, daemon=True).start()
    with suppress(KeyboardInterrupt):
        server.run([server.listener])


def _warm_up() -> None:
    """Loads fonts and whatever else is loaded on first use, while the browser starts."""
    report(example("cohort", rows=100), "sbp", "sex", ["age"]).html()
    operations()
