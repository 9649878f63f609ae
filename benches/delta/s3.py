"""A MinIO server and a proxy to put before it, both on loopback. tests/interop uses them too."""

import contextlib
import http.client
import os
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HOST = "127.0.0.1"
BUCKET = "tables"
KEY, SECRET, REGION = "dummy", "dummysecret", "us-east-1"
START_SECONDS = 120


def storage_options(port: int) -> dict[str, str]:
    """Options that both engines know. With keys and an endpoint, neither asks any other host."""
    return {
        "aws_endpoint": f"http://{HOST}:{port}",
        "aws_access_key_id": KEY,
        "aws_secret_access_key": SECRET,
        "aws_region": REGION,
        "aws_allow_http": "true",
    }


def forget_real_accounts() -> None:
    """Keeps this process and its children from the user's own credentials and endpoints."""
    clouds = ("AWS_", "MINIO_", "AZURE_", "GOOGLE_")
    for name in [name for name in os.environ if name.startswith(clouds)]:
        del os.environ[name]
    os.environ.update(AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)
    os.environ.update(AWS_EC2_METADATA_DISABLED="true", NO_PROXY=HOST, no_proxy=HOST)


@contextlib.contextmanager
def minio(binary: Path, folder: Path) -> Iterator[int]:
    """Serves one bucket from `folder`, and gives the port."""
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "MINIO_ROOT_USER": KEY,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_SITE_REGION": REGION,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    data = folder / "data"
    (data / BUCKET).mkdir(parents=True, exist_ok=True)
    options = ["--quiet", "--address", f"{HOST}:{port}", "--certs-dir", str(folder / "certs")]
    server = subprocess.Popen([binary, "server", *options, data], env=os.environ | settings)
    # Its input ends even if this process is killed, so the server is never left behind.
    watchdog = subprocess.Popen(["sh", "-c", f"read _; kill {server.pid}"], stdin=subprocess.PIPE)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _is_ready(port):
            if server.poll() is not None or time.monotonic() > deadline:
                raise OSError(f"MinIO did not start on port {port}")
            time.sleep(0.1)
        yield port
    finally:
        watchdog.communicate()
        server.wait()


def _is_ready(port: int) -> bool:
    try:
        with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=5)) as connection:
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == http.HTTPStatus.OK
    except OSError:
        return False


@dataclass
class Request:
    """What a client asked for. Calling `forward` has the server do it, as it is by then."""

    method: str
    path: str
    headers: dict[str, str]
    forward: Callable[[], None]
    reply_headers: dict[str, str] = field(default_factory=dict)


# Forwards the request or not, and returns whether the client gets the answer or a dropped line.
Gate = Callable[[Request], bool]


@contextlib.contextmanager
def proxy(server_port: int, gate: Gate) -> Iterator[int]:
    """Passes each request through `gate`, on a thread of its connection, and gives the port."""
    with _Proxy(server_port, gate) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


class _Proxy(ThreadingHTTPServer):
    # A connection that overflows the default of 5 is retried only after a second.
    request_queue_size = 1024

    def __init__(self, upstream_port: int, gate: Gate) -> None:
        super().__init__((HOST, 0), _Relay)
        self.upstream_port, self.gate = upstream_port, gate


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Proxy

    def handle(self) -> None:
        self.upstream = http.client.HTTPConnection(HOST, self.server.upstream_port)
        # A client may hang up at any time.
        with contextlib.closing(self.upstream), contextlib.suppress(ConnectionError):
            super().handle()

    def relay(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        reply = bytearray()

        def forward() -> None:
            # The headers stay as they are, `Host` too, because they are signed.
            self.upstream.request(request.method, request.path, body or None, request.headers)
            response = self.upstream.getresponse()
            content = response.read()
            headers = request.reply_headers | dict(response.getheaders())
            if headers.pop("Transfer-Encoding", None):
                headers["Content-Length"] = str(len(content))
            lines = [f"HTTP/1.1 {response.status} {response.reason}"]
            lines += [f"{name}: {value}" for name, value in headers.items()]
            reply.extend("\r\n".join([*lines, "", ""]).encode("latin-1") + content)

        request = Request(self.command, self.path, dict(self.headers), forward)
        if len(body) == length and self.server.gate(request):
            self.wfile.write(reply)
        else:
            self.close_connection = True

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay
