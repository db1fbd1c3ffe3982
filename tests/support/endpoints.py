"""Small real servers for a runner to depend on: a web server, a proxy, and a Docker socket.

Each serves from a thread until it is closed, and keeps the head of every request. A test that needs a host
name uses git.localhost: libcurl resolves it to loopback by itself, and yet the runner's rules proxy it.
"""

import base64
import contextlib
import select
import socket
import ssl
import threading
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit


def _read_head(connection: socket.socket) -> str:
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        if not (byte := connection.recv(1)):
            raise ConnectionResetError
        head += byte
    return head.decode()


def _send_answer(
    connection: socket.socket, status: int, headers: Mapping[str, str], body: bytes = b""
) -> None:
    lines = [
        f"HTTP/1.1 {status} Test",
        f"Content-Length: {len(body)}",
        *(f"{k}: {v}" for k, v in headers.items()),
    ]
    connection.sendall(("\r\n".join(lines) + "\r\n\r\n").encode() + body)


def _relay(one: socket.socket, other: socket.socket) -> None:
    while True:
        for source in select.select([one, other], [], [])[0]:
            if not (data := source.recv(65536)):
                return
            (other if source is one else one).sendall(data)


class WebServer:
    """Answers with `status`, `headers` and `body`, which a test may change. No status means silence."""

    def __init__(
        self,
        status: int | None = 404,
        headers: Mapping[str, str] | None = None,
        certificate: Path | None = None,
        listener: socket.socket | None = None,
    ) -> None:
        self.status = status
        self.headers = headers or {}
        self.body = b""
        self.greeting = b""  # sent unasked
        self.requests: list[str] = []
        self.connections: list[socket.socket] = []
        self._tls = None
        if certificate:
            self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._tls.load_cert_chain(certificate)
        self._listener = listener or socket.create_server(("127.0.0.1", 0))
        self.port = 0 if self._listener.family == socket.AF_UNIX else self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def url(self, host: str = "127.0.0.1") -> str:
        return f"{'https' if self._tls else 'http'}://{host}:{self.port}"

    def drop_connections(self) -> None:
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.drop_connections()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection = self._listener.accept()[0]
                self.connections.append(connection)
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, plain: socket.socket) -> None:
        with (
            contextlib.suppress(OSError, UnicodeError),
            plain,
            self._tls.wrap_socket(plain.dup(), server_side=True) if self._tls else plain as connection,
        ):
            connection.sendall(self.greeting)
            while True:
                self.requests.append(head := _read_head(connection))
                self._answer(connection, head)

    def _answer(self, connection: socket.socket, head: str) -> None:
        if self.status:
            _send_answer(connection, self.status, self.headers, self.body)


class Proxy(WebServer):
    """Wants `login` ("user:password"), if given. It dials loopback, whatever host is asked for."""

    def __init__(self, login: str = "", status: int | None = 200, certificate: Path | None = None) -> None:
        self._login = login
        super().__init__(status, certificate=certificate)

    def _answer(self, connection: socket.socket, head: str) -> None:
        expected = f"Proxy-Authorization: Basic {base64.b64encode(self._login.encode()).decode()}\r\n"
        method, target = head.split()[:2]
        if self._login and expected not in head:
            _send_answer(connection, 407, {"Proxy-Authenticate": 'Basic realm="test"'})
        elif self.status != 200:
            super()._answer(connection, head)
        else:
            port = urlsplit(f"//{target}" if method == "CONNECT" else target).port or 0
            with socket.create_connection(("127.0.0.1", port)) as server:
                if method == "CONNECT":
                    connection.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
                else:
                    server.sendall(head.replace(expected, "").encode())
                _relay(connection, server)


def unix_server(path: Path, status: int | None = 200) -> WebServer:
    """As far as a ping can tell, dockerd. It takes the place of an earlier socket at `path`."""
    listener = socket.socket(socket.AF_UNIX)
    fresh = path.with_suffix(".new")
    listener.bind(str(fresh))
    listener.listen()
    fresh.chmod(0o777)
    fresh.replace(path)
    return WebServer(status, listener=listener)
