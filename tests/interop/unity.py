"""The open-source Unity Catalog server, on loopback and with authorization on."""

import json
import socket
import subprocess
import urllib.request
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import s3

MANAGED_TABLE = "2.1/unity-catalog/delta/v1/catalogs/{}/schemas/{}/tables/{}"

DATABASE = """
hibernate.connection.driver_class=org.h2.Driver
hibernate.connection.url=jdbc:h2:mem:catalog;DB_CLOSE_DELAY=-1
hibernate.hbm2ddl.auto=update
"""

# With a session token, the server vends these very keys and calls no cloud.
SETTINGS = """
server.env=dev
server.authorization=enable
server.allowed-issuers=http://127.0.0.1
server.audiences=photic
server.external-local-roots={disk}
storage-root.tables={disk}/managed
aws.region=us-east-1
aws.accessKey=dummy
aws.secretKey=dummy
s3.bucketPath.0=s3://{bucket}
s3.region.0=us-east-1
s3.awsRoleArn.0=dummy
s3.accessKey.0={key}
s3.secretKey.0={secret}
s3.sessionToken.0={token}
"""


class Server:
    def __init__(self, url: str, launcher: subprocess.Popen[str], log: Path) -> None:
        self.url, self.launcher, self.log = url, launcher, log
        self.admin = self.token("admin")

    def token(self, user: str) -> str:
        """As the server gives after a sign-in."""
        print(user, file=self.launcher.stdin, flush=True)
        reply = next((line for line in self.launcher.stdout if line.startswith("token ")), None)
        assert reply, self.log.read_text()
        return reply.split()[1]

    def post(self, path: str, body: dict[str, Any]) -> None:
        self.send(path, json.dumps(body).encode())

    def describe(self, table: str) -> dict[str, Any]:
        """What the server has of a managed table."""
        return json.loads(self.send(MANAGED_TABLE.format(*table.split("."))))

    def update(self, table: str, update: dict[str, Any]) -> None:
        same = {"type": "assert-table-uuid", "uuid": self.describe(table)["metadata"]["table-uuid"]}
        request = {"requirements": [same], "updates": [update]}
        self.post(MANAGED_TABLE.format(*table.split(".")), request)

    def send(self, path: str, body: bytes | None = None) -> bytes:
        headers = {"Authorization": f"Bearer {self.admin}", "Content-Type": "application/json"}
        request = urllib.request.Request(f"{self.url}/api/{path}", body, headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return reply.read()

    def new_schema(self, initial: str = "c", name: str = "gold") -> str:
        catalog = f"{initial}{uuid.uuid4().hex}"
        self.post("2.1/unity-catalog/catalogs", {"name": catalog})
        self.post("2.1/unity-catalog/schemas", {"name": name, "catalog_name": catalog})
        return f"{catalog}.{name}"

    def new_user(self) -> tuple[str, str]:
        """A name and a token."""
        name = f"{uuid.uuid4().hex}@example.com"
        user = {"displayName": name, "emails": [{"value": name, "primary": True}]}
        self.post("1.0/unity-control/scim2/Users", user)
        return name, self.token(name)


def vended_credentials(store: str) -> dict[str, str]:
    """Short-lived keys of MinIO's, which work only with their session token."""
    signed = ["--aws-sigv4", f"aws:amz:{s3.REGION}:sts", "--user", f"{s3.KEY}:{s3.SECRET}"]
    request = ["--data", "Action=AssumeRole&Version=2011-06-15", f"{store}/"]
    reply = ElementTree.XML(subprocess.check_output(["curl", "--silent", *signed, *request]))
    names = {"key": "AccessKeyId", "secret": "SecretAccessKey", "token": "SessionToken"}
    return {name: reply.findtext(f".//{{*}}{element}") for name, element in names.items()}


@contextmanager
def server(jars: Path, folder: Path, minio: int) -> Iterator[Server]:
    store = s3.storage_options(minio)["aws_endpoint"]
    settings = folder / "etc" / "conf"
    settings.mkdir(parents=True)
    (settings / "hibernate.properties").write_text(DATABASE)
    (settings / "server.properties").write_text(
        SETTINGS.format(bucket=s3.BUCKET, disk=folder.parent.as_uri(), **vended_credentials(store))
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    main = Path(__file__).with_name("catalog") / "Launcher.java"
    cloud = ["-Daws.disableEc2Metadata=true", f"-Daws.endpointUrl={store}"]
    java = ["java", "-XX:TieredStopAtLevel=1", *cloud, "-cp", f"{jars}/*"]
    with (folder / "log").open("w") as log:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
        with subprocess.Popen([*java, main, str(port)], cwd=folder, text=True, **pipes) as process:
            try:
                yield Server(f"http://127.0.0.1:{port}", process, folder / "log")
            finally:
                process.kill()
