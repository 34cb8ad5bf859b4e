"""Only this user's browser, on this machine, may reach the page."""

from collections.abc import Callable
from secrets import compare_digest, token_urlsafe

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
        "style-src-attr 'unsafe-inline'"  # for tables that are copied
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Every address starts with a random token. A cookie would be sent to other local servers too.

    The check of Host stops a site whose name is made to point here, and that of Origin stops
    other sites' forms and scripts.
    """

    def __init__(self, make_app: Callable[[str], ASGIApp], port: int) -> None:
        self.host, self.token = f"{HOST}:{port}", token_urlsafe(24)
        # Other users can see the arguments that start a browser, so it gets a token for one use.
        self._first_token: str | None = token_urlsafe(24)
        self.app = make_app(f"/{self.token}")

    @property
    def address(self) -> str:
        return f"http://{self.host}/{self.token}/"

    @property
    def first_address(self) -> str:
        return f"http://{self.host}/{self._first_token}/"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await self._app_for(scope)(scope, receive, send_with_headers)

    def _app_for(self, scope: Scope) -> ASGIApp:
        headers, origin = Headers(scope=scope), f"http://{self.host}"
        token = scope["path"].removeprefix("/").partition("/")[0].encode("utf-8", "replace")
        if headers.get("host") == self.host and headers.get("origin", origin) == origin:
            if compare_digest(token, self.token.encode()):
                return self.app
            if self._first_token and compare_digest(token, self._first_token.encode()):
                self._first_token = None
                return RedirectResponse(self.address)
        return PlainTextResponse("Open the whole address that `farr app` printed.", 403)
