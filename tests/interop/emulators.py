"""Emulators of Azure's and Google's stores, on loopback and with dummy keys."""

import base64
import contextlib
import hmac
import http.client
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from email.utils import formatdate
from pathlib import Path
from urllib.parse import unquote, urlencode

import s3
from s3 import BUCKET, HOST

AZURITE, FAKE_GCS = "azurite@3.35.0", "github.com/fsouza/fake-gcs-server@v1.56.1"
ACCOUNT, KEY = "dummy", base64.b64encode(b"dummysecret").decode()


def azure_options(port: int) -> dict[str, str]:
    return {
        "azure_storage_endpoint": f"http://{HOST}:{port}/{ACCOUNT}",
        "azure_storage_account_name": ACCOUNT,
        "azure_storage_account_key": KEY,
        "allow_http": "true",
    }


def gcs_options(port: int) -> dict[str, str]:
    key = dict.fromkeys(["client_email", "private_key", "private_key_id"], "")
    server = {"gcs_base_url": f"http://{HOST}:{port}", "disable_oauth": True}
    return {"google_service_account_key": json.dumps(key | server), "allow_http": "true"}


@contextlib.contextmanager
def azurite(peers: Path) -> Iterator[int]:
    folder = peers / AZURITE
    binary = folder / "node_modules" / ".bin" / "azurite-blob"
    if not binary.exists():
        subprocess.run(["npm", "install", "--silent", "--prefix", folder, AZURITE], check=True)
    port = _free_port()
    flags = ["--silent", "--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck"]
    command = [binary, *flags, "--blobHost", HOST, "--blobPort", str(port)]
    with _serving(command, port, AZURITE_ACCOUNTS=f"{ACCOUNT}:{KEY}"):
        headers = {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2023-11-03"}
        # The eleven standard headers that are signed are all empty.
        lines = ["PUT", *[""] * 11, *[f"{name}:{value}" for name, value in headers.items()]]
        text = "\n".join([*lines, f"/{ACCOUNT}/{ACCOUNT}/{BUCKET}", "restype:container"])
        signature = base64.b64encode(hmac.digest(base64.b64decode(KEY), text.encode(), "sha256"))
        headers["Authorization"] = f"SharedKey {ACCOUNT}:{signature.decode()}"
        _send(port, "PUT", f"/{ACCOUNT}/{BUCKET}?restype=container", "", headers)
        yield port


@contextlib.contextmanager
def fake_gcs(peers: Path) -> Iterator[int]:
    folder = peers / Path(FAKE_GCS).name
    binary = folder / "fake-gcs-server"
    if not binary.exists():
        subprocess.run(["go", "install", FAKE_GCS], env=os.environ | {"GOBIN": folder}, check=True)
    port = _free_port()
    flags = ["-scheme=http", "-backend=memory", "-log-level=error", f"-public-host={HOST}"]
    with _serving([binary, *flags, f"-host={HOST}", f"-port={port}"], port):
        _send(port, "POST", "/storage/v1/b", json.dumps({"name": BUCKET}), {})
        # In a process of its own, since deltalake holds the GIL while it waits for an answer.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        environment = os.environ | {"PYTHONPATH": str(Path(s3.__file__).parent)}
        command = [sys.executable, __file__, str(port)]
        with subprocess.Popen(command, env=environment, **pipes) as front:
            yield int(front.stdout.readline())


def _as_json_upload(request: s3.Request) -> bool:
    """The emulator takes uploads only by the JSON API. It still checks their conditions itself."""
    if request.method == "PUT":
        query = {"uploadType": "media", "name": unquote(request.path).removeprefix(f"/{BUCKET}/")}
        if generation := request.headers.get("x-goog-if-generation-match"):
            query["ifGenerationMatch"] = generation
        request.method, request.path = "POST", f"/upload/storage/v1/b/{BUCKET}/o?{urlencode(query)}"
        request.reply_headers["ETag"] = "unused"
    request.forward()
    return True


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as free:
        return int(free.getsockname()[1])


@contextlib.contextmanager
def _serving(command: Sequence[str | Path], port: int, **settings: str) -> Iterator[None]:
    with subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + s3.START_SECONDS
            while not _is_listening(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise OSError(f"{command[0]} did not start on port {port}")
                time.sleep(0.1)
            yield
        finally:
            server.kill()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _send(port: int, method: str, path: str, body: str, headers: dict[str, str]) -> None:
    with contextlib.closing(http.client.HTTPConnection(HOST, port)) as connection:
        connection.request(method, path, body, headers)
        reply = connection.getresponse()
        assert reply.status < 300, reply.read()


if __name__ == "__main__":
    with s3.proxy(int(sys.argv[1]), _as_json_upload) as front_port:
        print(front_port, flush=True)
        sys.stdin.read()
