"""HTTP: requests go to the views and actions, on the worker's thread, and HTML comes back."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from farr.app import wording
from farr.app.files import GivenFile
from farr.app.forms import Form
from farr.app.routes import ACTIONS, SCREENS, VIEWS, Download, shown
from farr.app.screens import ask, data, keep, opening, prepare, result  # noqa: F401 (they register)
from farr.app.session import Session, Stop, Stopped
from farr.app.worker import Cancelled, Worker
from farr.core.errors import FarrError
from farr.publish.report.document import template_environment
from farr.publish.tables.html import TABLE_CSS

MOST_UPLOAD_BYTES = 500_000_000
MOST_FORM_BYTES = 1_000_000
TOO_LARGE = (
    f"The page takes files of up to {MOST_UPLOAD_BYTES // 10**6} MB. For a larger one, start "
    "Farr with its name: farr app FILE."
)
_STALE = "The study was changed in another tab. Reload this one, and try again."
_FAULT = "Farr has a fault here, and the terminal shows its details. Your work is unchanged."
_TYPES = {".png": "image/png", ".svg": "image/svg+xml"}
STOPPED = 422


class Server:
    def __init__(self, session: Session, worker: Worker) -> None:
        self.session, self.worker = session, worker
        self.templates = template_environment("farr.app", "templates")
        self.templates.globals.update(session=session, screens=SCREENS, words=wording.in_words)
        worker.start(
            lambda: list(map(self.templates.get_template, self.templates.list_templates()))
        )

    def app(self, prefix: str) -> Starlette:
        routes = [
            Route("/", lambda request: RedirectResponse("data")),
            Route("/tables.css", lambda request: Response(TABLE_CSS, media_type="text/css")),
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
            Route("/progress", self.progress),
            Route("/cancel", self.cancel, methods=["POST"]),
            Route("/upload", self.upload, methods=["POST"]),
            Route("/{name}", self.show),
            Route("/{name}", self.act, methods=["POST"]),
        ]
        return Starlette(routes=[Mount(prefix, routes=routes)])

    def render(self, template: str, status: int = 200, **values: Any) -> Response:
        return HTMLResponse(self.templates.get_template(template).render(values), status)

    async def progress(self, request: Request) -> Response:
        return JSONResponse(self.worker.progress._asdict())

    async def cancel(self, request: Request) -> Response:
        self.worker.cancel()
        return Response(status_code=204)

    async def show(self, request: Request) -> Response:
        name = request.path_params["name"]
        if name not in VIEWS:
            return Response("There is no such page.", 404)
        if name in SCREENS and "x-farr" not in request.headers:
            # The frame needs no work, so it can show progress while the screen is made.
            return self.render("frame.html", most_bytes=MOST_UPLOAD_BYTES, too_large=TOO_LARGE)
        return await self._answer(partial(self._view, name, request))

    def _view(self, name: str, request: Request) -> Response:
        if request.headers.get("x-farr") == "moved":
            self.session.stop = None
        try:
            made = VIEWS[name](self.session, request.query_params)
        except FarrError as error:
            if name not in SCREENS:
                raise
            made = shown("stopped_screen", stop=Stop(error.message))  # so that Undo is at hand
        if isinstance(made, Download):
            saving = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(made.name)}"}
            kind = _TYPES.get(Path(made.name).suffix, "application/octet-stream")
            return Response(made.content, headers=saving, media_type=kind)
        said = ""
        if name in SCREENS:
            said, self.session.said = self.session.said, ""
        return self.render(made.template, screen=name, said=said, **made.values)

    async def act(self, request: Request) -> Response:
        if (action := ACTIONS.get(request.path_params["name"])) is None:
            return Response("There is no such action.", 404)
        with TemporaryFile() as body:
            if not await _received(request, body, MOST_FORM_BYTES):
                return self._stopped(Stop("This form holds too much text."), 413)
            body.seek(0)
            form = Form(body.read())
        return await self._change(request, partial(action, self.session, form))

    async def upload(self, request: Request) -> Response:
        content = TemporaryFile()  # noqa: SIM115 (the study keeps it)
        if not await _received(request, content, MOST_UPLOAD_BYTES):
            content.close()
            return self._stopped(Stop(TOO_LARGE), 413)
        form = request.query_params

        def use() -> str:
            file = GivenFile.uploaded(form.get("name", ""), content)
            return opening.use_upload(self.session, file, form)

        return await self._change(request, use)

    async def _change(self, request: Request, change: Callable[[], str]) -> Response:
        def checked() -> Response:
            if request.headers.get("x-farr-revision") != str(self.session.revision):
                raise Stopped(_STALE)
            try:
                return JSONResponse({"next": change()})
            except Stopped as stopped:
                self.session.stop = stopped.stop if stopped.stop.offers else None
                raise

        return await self._answer(checked)

    async def _answer(self, work: Callable[[], Response]) -> Response:
        def guarded() -> Response:
            try:
                return work()
            except Stopped as stopped:
                return self._stopped(stopped.stop)
            except FarrError as error:
                return self._stopped(Stop(error.message))

        try:
            return await self.worker.run(guarded)
        except Cancelled:
            return self._stopped(Stop("Cancelled. The study is as it was."))
        except Exception:
            logging.getLogger("farr").exception("A fault in Farr")
            return self._stopped(Stop(_FAULT), 500)

    def _stopped(self, stop: Stop, status: int = STOPPED) -> Response:
        return self.render("stop.html", status, stop=stop)


async def _received(request: Request, file: IO[bytes], most: int) -> bool:
    """Writes the request's body, unless it is too long or is cut short."""
    if int(request.headers.get("content-length", 0)) > most:
        return False
    try:
        async for chunk in request.stream():
            if file.tell() + len(chunk) > most:
                return False
            file.write(chunk)
    except ClientDisconnect:
        return False
    return True
