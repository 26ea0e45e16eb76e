"""Routes that read their bodies straight from JSON, at a fraction of FastAPI's own cost."""

import inspect
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

import pydantic
from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from pydantic_core import to_json

from unswayed.core.validation import explain


class JSONRoute(APIRoute):
    """An endpoint's `body` is JSON whatever `curl -d` calls it. An empty one stands for `{}`."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        if (kind := self.endpoint.__annotations__.get("body")) is None:
            return super().get_route_handler()
        call = self.endpoint
        if not inspect.iscoroutinefunction(call):
            call = partial(run_in_threadpool, call)

        async def handle(request: Request) -> Response:
            try:
                body = kind.model_validate_json(await request.body() or b"{}")
            except pydantic.ValidationError as error:
                raise explain(error, "the body", kind.model_fields) from None
            if (answer := await call(**request.path_params, body=body)) is None:
                return Response(status_code=204)
            return Response(to_json(answer), media_type="application/json")

        return handle
