"""The service's life: listen, open and compile, report ready, and at a signal drain and close."""

import contextlib
import ipaddress
import logging
import signal
import socket
import threading
import time
from pathlib import Path

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from unswayed.core.errors import InputError
from unswayed.service.app import build_app
from unswayed.service.config import Config, load_config
from unswayed.service.served import Served, compile_for, open_policy
from unswayed.service.tokens import Tokens, load_tokens

_LOG = logging.getLogger("unswayed")
_DRAIN = 20  # seconds for the requests in flight
_SAMPLE_EVERY = 5.0  # seconds
_MOST_HEADERS = 2**16  # bytes


class _BoundedHeaders(HttpToolsProtocol):
    """Uvicorn would keep headers of any length, before any token has been checked."""

    _held = 0  # bytes since the last that were of a body, or that ended a request

    def data_received(self, data: bytes | memoryview) -> None:
        self._held += len(data)
        super().data_received(data)
        if self._held > _MOST_HEADERS and not self.transport.is_closing():
            self.send_400_response("The headers are too long.")

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._held = 0
        super().on_message_complete()


def serve(path: Path, port: int | None = None, reconfigure: bool = False) -> None:
    """Run until SIGTERM or SIGINT. Call it on the main thread."""
    config, policies = load_config(path), dict[str, Served]()
    tokens = load_tokens(path.with_suffix(".tokens"))
    server = _http_server(config, policies, tokens)
    listener = _listen(config.host, config.port if port is None else port)
    thread = threading.Thread(target=server.run, args=[[listener]], name="http")
    for stop in signal.SIGTERM, signal.SIGINT:
        signal.signal(stop, server.handle_exit)
    _announce(config, listener, tokens)
    with contextlib.ExitStack() as closing:
        thread.start()
        try:
            opened = {}
            for name, wanted in config.policies.items():
                policy = open_policy(config.database, name, wanted, reconfigure)
                compile_for(closing.enter_context(policy))
                opened[name] = Served(policy)
            policies.update(opened)
            _LOG.info("ready: %s", ", ".join(policies))
            while thread.is_alive():
                thread.join(_sample(policies))
        finally:
            server.should_exit = True
            thread.join()
    _LOG.info("stopped")


def _http_server(config: Config, policies: dict[str, Served], tokens: Tokens) -> uvicorn.Server:
    settings = uvicorn.Config(
        build_app(policies, tokens, config.max_body),
        http=_BoundedHeaders,
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_DRAIN,
        ssl_certfile=config.tls_certificate,
        ssl_keyfile=config.tls_key,
    )
    try:
        settings.load()
    except OSError as error:
        raise InputError(f"cannot use tls_certificate and tls_key: {error}") from None
    return uvicorn.Server(settings)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0]
        raise InputError(f"cannot listen on {host} port {port}: {reason}") from None


def _announce(config: Config, listener: socket.socket, tokens: Tokens) -> None:
    host, port = listener.getsockname()[:2]
    scheme, shown = (
        "https" if config.tls_certificate else "http",
        f"[{host}]" if ":" in host else host,
    )
    _LOG.info("listening on %s://%s:%d, with the tokens in %s", scheme, shown, port, tokens.origin)
    if not (config.tls_certificate or ipaddress.ip_address(host).is_loopback):
        _LOG.warning("without tls_certificate or a proxy for TLS, tokens cross the network as text")


def _sample(policies: dict[str, Served]) -> float:
    """Extend the trends, and return a pause that keeps this to 1% of a core."""
    began = time.thread_time()
    for served in policies.values():
        with contextlib.suppress(OSError):
            served.trend.add(served.policy.status())
    return max(_SAMPLE_EVERY, 100 * (time.thread_time() - began))
