"""The routes. `gate.role_for` says who may call each."""

import asyncio
import logging
import time
from datetime import timedelta
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from unswayed._version import __version__
from unswayed.core.errors import InputError, unknown
from unswayed.service import messages
from unswayed.service.gate import OPEN_PATHS, Gate, failure
from unswayed.service.metrics import Metrics
from unswayed.service.page import status_page
from unswayed.service.route import JSONRoute
from unswayed.service.served import Served
from unswayed.service.tokens import Tokens

_LOG = logging.getLogger("unswayed")
_PAGE_HEADERS = {"Cache-Control": "no-store", "X-Frame-Options": "DENY", "Refresh": "30"}
_FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": messages.Failure, "description": "Refused, and nothing has changed."},
    503: {"model": messages.Failure, "description": "Not now; the request can be repeated."},
}


def build_app(policies: dict[str, Served], tokens: Tokens, max_body: int) -> ASGIApp:
    """The service is ready once `policies` has been filled."""
    app = FastAPI(
        title="unswayed",
        version=__version__,
        docs_url=None,  # these pages would load scripts from elsewhere
        redoc_url=None,
        redirect_slashes=False,
        responses=_FAILURES,
        generate_unique_id_function=lambda route: route.name,
    )
    app.router.route_class, metrics = JSONRoute, Metrics(policies)
    _add_policy_routes(app, policies)
    _add_server_routes(app, policies, metrics)
    _explain_failures(app)
    _declare_tokens(app)
    return Gate(app, tokens, metrics, max_body, lambda: bool(policies))


def _add_policy_routes(app: FastAPI, policies: dict[str, Served]) -> None:
    def served(name: str) -> Served:
        if name not in policies:
            raise HTTPException(404, str(unknown("policy", name[:200], policies)))
        return policies[name]

    @app.post("/policies/{name}/decide", response_model=messages.Decided)
    async def decide(name: str, body: messages.Decide) -> Any:
        """Draw an arm. For the client token."""
        return (await served(name).decide(body))._asdict()

    @app.post("/policies/{name}/reward", response_model=messages.Counted)
    async def reward(name: str, body: messages.Reward) -> Any:
        """Report a reward, which is stored before the answer. For the client token."""
        return {"counted": await served(name).reward(body)}

    @app.post("/policies/{name}/decide/batch", response_model=messages.DecidedBatch)
    async def decide_batch(name: str, body: messages.DecideBatch) -> Any:
        """Draw many arms. For the client token."""
        # On another pool than the routes below, which an outage can fill.
        decisions = await asyncio.to_thread(served(name).decide_batch, body)
        return {"decisions": [decision._asdict() for decision in decisions]}

    @app.post("/policies/{name}/reward/batch")
    def reward_batch(name: str, body: messages.RewardBatch) -> messages.CountedBatch:
        """Report many rewards. For the client token."""
        return messages.CountedBatch(counted=served(name).reward_batch(body.rewards))

    @app.post("/policies/{name}/retract")
    def retract(name: str, body: messages.Retract) -> messages.Retracted:
        """Take decisions back, as if the learner had never met them. For the admin token."""
        return messages.Retracted(retracted=served(name).retract(body))

    @app.post("/policies/{name}/arms")
    def change_arms(name: str, body: messages.ChangeArms) -> messages.Arms:
        """Retire and add arms. For the admin token."""
        served(name).policy.change_arms(add=body.add, retire=body.retire)
        return messages.Arms(arms=served(name).policy.arms)

    @app.post("/policies/{name}/prune", status_code=204, response_class=Response)
    def prune(name: str, body: messages.Prune) -> None:
        """Drop the older part of the log. For the admin token."""
        served(name).policy.prune(timedelta(seconds=body.older_than))

    @app.get("/policies/{name}/status")
    def status(name: str) -> dict[str, Any]:
        """The fields of `Policy.status()`. For the monitor token."""
        return messages.plain_status(served(name).policy.status())


def _add_server_routes(app: FastAPI, policies: dict[str, Served], metrics: Metrics) -> None:
    @app.get("/health", status_code=204, response_class=Response)
    async def health() -> None:
        """The process is alive."""

    @app.get("/ready", status_code=204, response_class=Response)
    async def ready() -> None:
        """The policies are open and compiled. It stays so while the database is down."""
        if not policies:
            raise HTTPException(503, "the service is starting")

    @app.get("/metrics", response_class=Response, name="metrics")
    def scrape() -> Response:
        """For Prometheus, with the monitor token."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/", response_class=HTMLResponse)
    def page() -> HTMLResponse:
        """The status page. In a browser, give the monitor token as the password."""
        return HTMLResponse(status_page(policies), headers=_PAGE_HEADERS)


def _explain_failures(app: FastAPI) -> None:
    logged_at = -float("inf")

    @app.exception_handler(InputError)
    async def bad_input(_: Request, error: InputError) -> Response:
        return failure(400, str(error))

    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> Response:
        return failure(error.status_code, error.detail)

    @app.exception_handler(OSError)
    async def unavailable(_: Request, error: OSError) -> Response:
        nonlocal logged_at
        if time.monotonic() > logged_at + 10:
            logged_at = time.monotonic()
            _LOG.warning("refusing requests: %s", error)  # a client need not know where it is
        return failure(503, "the database cannot take this now; repeat the request")


def _declare_tokens(app: FastAPI) -> None:
    document = app.openapi()
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}]
    for path in OPEN_PATHS:
        document["paths"][path]["get"]["security"] = []
