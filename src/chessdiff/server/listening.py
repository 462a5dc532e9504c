"""The server's socket and connections, and its life from there to a signal."""

import asyncio
import ipaddress
import logging
import math
import signal
import socket
import sys
import time
from collections.abc import Callable
from types import FrameType

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from chessdiff.errors import SettingError

log = logging.getLogger(__name__)

_HEADER_BYTES = 1 << 16
_HEADER_SECONDS = 10.0  # for a request's headers to arrive
_READING_SECONDS = 60.0  # for a client to take any more of its answer
_STOPPING_SECONDS = 5.0  # for it to take the whole, once the server is stopping


def listen(host: str, port: int) -> socket.socket:
    """A listening socket; port 0 is any free one. Raises `SettingError`."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, TypeError) as error:  # a name that cannot be encoded is a TypeError
        cause = getattr(error, "strerror", None) or error
        raise SettingError(f"cannot listen there, so choose another --host or --port: {cause}") from None
    # An answer's body must not wait until its head is acknowledged. Connections inherit this.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def is_public(listener: socket.socket) -> bool:
    """Whether other machines can reach the socket."""
    return not ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def address_of(listener: socket.socket) -> str:
    """Where a browser on this machine finds the server."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Connection(HttpToolsProtocol):
    """Adds the limits that uvicorn lacks: on the size of headers, and on waiting for a client."""

    _header_bytes: int | None = None
    """Of headers that have begun and not ended."""
    _waiting_for: object = None
    _since = 0.0

    def on_message_begin(self) -> None:
        self._header_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._header_bytes = None
        super().on_headers_complete()

    def data_received(self, data: bytes) -> None:
        if self._header_bytes is not None:
            self._header_bytes += len(data)
        super().data_received(data)
        if (self._header_bytes or 0) > _HEADER_BYTES:
            self.transport.abort()

    def drop_if_stalled(self, *, stopping: bool) -> None:
        """Close the connection if calls of this have found it waiting for its client for too long."""
        waiting_for: object
        if unsent := self.transport.get_write_buffer_size():
            waiting_for, patience = ("the end", _STOPPING_SECONDS) if stopping else (unsent, _READING_SECONDS)
        elif self.cycle is None or self.cycle.response_complete:
            waiting_for, patience = ("the request after", self.cycle), _HEADER_SECONDS
        else:
            waiting_for, patience = None, math.inf
        if waiting_for != self._waiting_for:
            self._waiting_for, self._since = waiting_for, time.monotonic()
        elif time.monotonic() - self._since > patience:
            self.transport.abort()


class Server(uvicorn.Server):
    """Logs only its faults, believes no forwarding header, and takes a signal for its normal end."""

    def __init__(self, app: ASGIApp, prefix: str = "") -> None:
        """`prefix` is the path, such as ``/chess``, that a proxy takes off each request's."""
        config = uvicorn.Config(
            app,
            http=_Connection,
            root_path=prefix,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
        )
        super().__init__(config)

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        watching = asyncio.create_task(self._drop_stalled_connections())
        try:
            await super().serve(sockets)
        finally:
            watching.cancel()

    async def _drop_stalled_connections(self) -> None:
        while True:
            await asyncio.sleep(0.5)
            for connection in list(self.server_state.connections):
                if isinstance(connection, _Connection):
                    connection.drop_if_stalled(stopping=self.should_exit)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.should_exit = True
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C ends the process at once

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self.server_state.tasks:
            log.warning("stopping when the requests in hand are done; Ctrl-C gives them up")
        await super().shutdown(sockets)


def serve_until_signal(
    app: ASGIApp, listener: socket.socket, on_ready: Callable[[], object], prefix: str = ""
) -> None:
    """Serve until SIGTERM or Ctrl-C, and return once the requests in hand have their answers."""
    server = Server(app, prefix)
    # Rating lets go of the GIL many times a batch. Beside a busy thread, each would cost it 5 ms by default.
    sys.setswitchinterval(0.0002)
    with server.capture_signals():  # already, as a signal may follow `on_ready` at once
        on_ready()
        server.run([listener])
