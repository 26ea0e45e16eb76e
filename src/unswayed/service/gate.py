"""What every request passes first: its token, the service's readiness, and its body's size."""

import time
from collections.abc import Callable

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from unswayed.service.metrics import Metrics
from unswayed.service.tokens import Role, Tokens

OPEN_PATHS = "/health", "/ready"

_ANY_ROLE = Role(0)
_CLIENTS_ACTIONS = "decide", "decide/batch", "reward", "reward/batch"
_HEADERS = {401: {"WWW-Authenticate": 'Basic realm="unswayed"'}, 503: {"Retry-After": "1"}}


def failure(code: int, message: str) -> JSONResponse:
    return JSONResponse({"error": message}, code, _HEADERS.get(code))


def role_for(method: str, path: str) -> Role:
    """Whatever is not named here is for an administrator."""
    if method == "GET":
        return _ANY_ROLE if path == "/openapi.json" else Role.MONITOR
    return Role.CLIENT if path.split("/", 3)[-1] in _CLIENTS_ACTIONS else Role.ADMIN


class Gate:
    """ASGI middleware."""

    def __init__(
        self,
        app: ASGIApp,
        tokens: Tokens,
        metrics: Metrics,
        max_body: int,
        is_ready: Callable[[], bool],
    ) -> None:
        self._app, self._tokens, self._metrics = app, tokens, metrics
        self._max_body, self._is_ready = max_body, is_ready

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, code = time.perf_counter(), 500

        async def noting_code(message: Message) -> None:
            nonlocal code
            code = message.get("status", code)
            await send(message)

        try:
            await self._pass(scope, receive, noting_code)
        finally:
            action = getattr(scope.get("route"), "name", "none")
            self._metrics.requests(action, code).observe(time.perf_counter() - began)

    async def _pass(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] in OPEN_PATHS:
            return await self._app(scope, receive, send)
        if refusal := self._refusal(scope):
            return await refusal(scope, receive, send)
        body, has_more = bytearray(), True
        while has_more:
            if (message := await receive())["type"] != "http.request":
                return None  # the caller has gone, and half a request is not to be acted on
            body += message.get("body", b"")
            has_more = message.get("more_body", False)
            if len(body) > self._max_body:
                refusal = failure(413, f"a body has at most {self._max_body:,} bytes")
                return await refusal(scope, receive, send)

        async def whole_body() -> Message:
            return {"type": "http.request", "body": bytes(body)}

        return await self._app(scope, whole_body, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        method, given = scope["method"], dict(scope["headers"]).get(b"authorization", b"")
        if (role := self._tokens.role(given, method == "GET")) is None:
            return failure(401, "give a valid token, in the header `Authorization: Bearer TOKEN`")
        if (needed := role_for(method, scope["path"])) not in role:
            return failure(403, f"this needs the {str(needed.name).lower()} token")
        return None if self._is_ready() else failure(503, "the service is starting")
