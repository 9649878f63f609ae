"""The open-source Unity Catalog server, on loopback and with authorization on."""

import json
import socket
import subprocess
import urllib.request
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import jwt
from cryptography.hazmat.primitives.serialization import load_der_private_key

import s3

DATABASE = """
hibernate.connection.driver_class=org.h2.Driver
hibernate.connection.url=jdbc:h2:mem:catalog;DB_CLOSE_DELAY=-1
hibernate.hbm2ddl.auto=update
"""

# With a session token, the server lends these very keys and calls no cloud.
SETTINGS = """
server.env=dev
server.authorization=enable
server.allowed-issuers=http://127.0.0.1
server.audiences=photic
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


@dataclass(frozen=True)
class Server:
    url: str
    settings: Path

    @property
    def admin(self) -> str:
        return (self.settings / "token.txt").read_text().strip()

    def post(self, path: str, body: dict[str, Any]) -> None:
        headers = {"Authorization": f"Bearer {self.admin}", "Content-Type": "application/json"}
        request = urllib.request.Request(
            f"{self.url}/api/{path}", json.dumps(body).encode(), headers
        )
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()

    def new_schema(self) -> str:
        catalog = f"c{uuid.uuid4().hex}"
        self.post("2.1/unity-catalog/catalogs", {"name": catalog})
        self.post("2.1/unity-catalog/schemas", {"name": "gold", "catalog_name": catalog})
        return f"{catalog}.gold"

    def new_user(self) -> tuple[str, str]:
        """A name and a token. That is signed with this server's key, as its own sign-in would do."""
        name = f"{uuid.uuid4().hex}@example.com"
        user = {"displayName": name, "emails": [{"value": name, "primary": True}]}
        self.post("1.0/unity-control/scim2/Users", user)
        key = load_der_private_key((self.settings / "private_key.der").read_bytes(), None)
        claims = {"sub": name, "iss": "internal", "type": "ACCESS", "jti": str(uuid.uuid4())}
        return name, jwt.encode(claims, key, "RS512", jwt.get_unverified_header(self.admin))


def lent_keys(store: str) -> dict[str, str]:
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
        SETTINGS.format(bucket=s3.BUCKET, **lent_keys(store))
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    main = Path(__file__).with_name("catalog") / "Server.java"
    cloud = ["-Daws.disableEc2Metadata=true", f"-Daws.endpointUrl={store}"]
    java = ["java", "-XX:TieredStopAtLevel=1", *cloud, "-cp", f"{jars}/*"]
    with (folder / "log").open("w") as log:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
        with subprocess.Popen([*java, main, str(port)], cwd=folder, text=True, **pipes) as process:
            assert "ready\n" in process.stdout, (folder / "log").read_text()
            try:
                yield Server(f"http://127.0.0.1:{port}", settings)
            finally:
                process.kill()
