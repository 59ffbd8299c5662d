"""Keeping the page to the person who started it. Other users and web sites can reach its port."""

import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class Guard:
    """Every request needs the token in its address. A cookie would go to every local port."""

    def __init__(self, app: ASGIApp, port: int, token: str, nonce: str) -> None:
        self._app, self._token = app, token.encode()
        self._hosts = {f"{name}:{port}" for name in ("127.0.0.1", "localhost")}
        self._headers = {
            "Content-Security-Policy": (
                f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; "
                "img-src 'self' data:; connect-src 'self'; frame-ancestors 'none'; "
                "base-uri 'none'; form-action 'none'"
            ),
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                (headers := MutableHeaders(scope=message)).update(self._headers)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        refusal = PlainTextResponse("Open the address that `patchpool review` printed.", 403)
        app = self._app if self._admits(HTTPConnection(scope)) else refusal
        await app(scope, receive, guarded)

    def _admits(self, request: HTTPConnection) -> bool:
        host, token = request.headers.get("host"), request.query_params.get("token", "")
        is_local = host in self._hosts and request.headers.get("origin") in (None, f"http://{host}")
        return is_local and secrets.compare_digest(token.encode(), self._token)
