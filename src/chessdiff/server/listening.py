"""The server's socket, and its life from there to a signal."""

import ipaddress
import logging
import signal
import socket
import sys
from collections.abc import Callable
from types import FrameType

import uvicorn
from starlette.types import ASGIApp

from chessdiff.errors import SettingError

log = logging.getLogger(__name__)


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


class Server(uvicorn.Server):
    """Logs only its faults, believes no forwarding header, and takes a signal for its normal end."""

    def __init__(self, app: ASGIApp) -> None:
        super().__init__(uvicorn.Config(app, log_level="warning", access_log=False, proxy_headers=False))

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.should_exit = True
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C ends the process at once

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self.server_state.tasks:
            log.warning("stopping when the requests in hand are done; Ctrl-C gives them up")
        await super().shutdown(sockets)


def serve_until_signal(app: ASGIApp, listener: socket.socket, on_ready: Callable[[], object]) -> None:
    """Serve until SIGTERM or Ctrl-C, and return once the requests in hand have their answers."""
    server = Server(app)
    # Rating lets go of the GIL many times a batch. Beside a busy thread, each would cost it 5 ms by default.
    sys.setswitchinterval(0.0002)
    with server.capture_signals():  # already, as a signal may follow `on_ready` at once
        on_ready()
        server.run([listener])
