"""Photic signs in to MinIO as the profiles of the AWS CLI say to. MinIO is the STS too."""

import hashlib
import json
import os
import shlex
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import s3
import unity
from engines import TIMEOUT_SECONDS
from samples import numbered

KEYS = f"aws_access_key_id = {s3.KEY}\naws_secret_access_key = {s3.SECRET}\n"
WRONG = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "wrongsecret"}
ROLE = "role_arn = arn:aws:iam::123456789012:role/reader\n"


@pytest.fixture
def read(photic, on_s3, tmp_path):
    """Reads a table with these files in `~/.aws`, and gives its count of rows or the error."""
    photic.write(on_s3, numbered(range(3)))
    (tmp_path / ".aws").mkdir()
    server = f"region = {s3.REGION}\nendpoint_url = {on_s3.options['aws_endpoint']}\n"

    def run(config, credentials="", flags=(), **variables):
        (tmp_path / ".aws/config").write_text(config.replace("SERVER\n", server))
        (tmp_path / ".aws/credentials").write_text(credentials)
        done = subprocess.run(
            [photic.binary, "sql", "--format=csv", f"-tt={on_s3.location}", *flags],
            input="select count(*) n from t",
            env={"HOME": str(tmp_path), "PATH": os.devnull, "NO_PROXY": s3.HOST, **variables},
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        assert done.returncode in (0, 1) and s3.SECRET not in done.stderr, done.stderr
        return done.stderr or int(done.stdout.split()[1])

    return run


def test_which_profile_is_taken(read):
    assert read("[default]\nSERVER\n", f"[default]\n{KEYS}") == 3
    config = f"# Mine\r\n[profile  'my work']\nSERVER\ns3 =\n  max_queue_size = 9\n{KEYS}"
    assert read(config, AWS_PROFILE="my work") == 3
    assert "SignatureDoesNotMatch" in read(config, AWS_PROFILE="my work", **WRONG)
    assert read(config, flags=["--storage-option=aws_profile=my work"], **WRONG) == 3
    assert "no profile `typo`" in read(config, AWS_PROFILE="typo")
    assert "there are no credentials" in read(config)
    assert "needs a key's id and its secret" in read("[default]\nSERVER\naws_access_key_id = a")


def test_an_assumed_role(read):
    config = f"[default]\nSERVER\n{ROLE}duration_seconds = 900\nsource_profile = base\n"
    assert read(config, f"[base]\n{KEYS}") == 3
    error = read(config, f"[base]\n{KEYS.replace(s3.SECRET, 'wrongsecret')}")
    assert "cannot sign in as the AWS profile `default`" in error
    assert "MFA" in read(f"{config}mfa_serial = 1\n", f"[base]\n{KEYS}")
    assert "its own `source_profile`" in read(f"{config}[profile base]\n{ROLE}source_profile=base")

    config = f"[profile job]\nSERVER\n{ROLE}credential_source = "
    keys = {"AWS_ACCESS_KEY_ID": s3.KEY, "AWS_SECRET_ACCESS_KEY": s3.SECRET}
    named = ["--storage-option=aws_profile=job"]
    assert read(f"{config}Environment", flags=named, **keys) == 3
    assert "instance_credentials=true" in read(f"{config}Ec2InstanceMetadata", flags=named)


def test_a_program_that_prints_keys(read, tmp_path):
    keys = {"Version": 1, "AccessKeyId": s3.KEY, "SecretAccessKey": s3.SECRET}
    file = tmp_path / "my keys"
    file.write_text(json.dumps(keys | {"Expiration": "2020-01-01T00:00:00+00:00"}))
    config = f"[default]\nSERVER\ncredential_process = /bin/cat {shlex.quote(str(file))}"
    assert read(config) == 3
    file.write_text(s3.SECRET)
    assert "printed no keys" in read(config)


def test_a_session_of_sso(read, on_s3, tmp_path):
    keys = unity.vended_credentials(on_s3.options["aws_endpoint"])
    names = {"accessKeyId": "key", "secretAccessKey": "secret", "sessionToken": "token"}
    issued = {theirs: keys[ours] for theirs, ours in names.items()} | {"expiration": 2**42}
    asked = []

    class Portal(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.path, self.headers["x-amz-sso_bearer_token"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"roleCredentials": issued}).encode())

    config = """[default]\nSERVER\nsso_session = work\nsso_account_id = 1\nsso_role_name = A&B
[sso-session work]\nsso_region = us-east-1\nsso_start_url = http://127.0.0.1/start"""
    cache = tmp_path / ".aws/sso/cache" / f"{hashlib.sha1(b'work').hexdigest()}.json"
    cache.parent.mkdir(parents=True)
    with HTTPServer((s3.HOST, 0), Portal) as portal:
        threading.Thread(target=portal.serve_forever, args=[0.01]).start()
        try:
            answers = []
            for end in ["2999-01-01T00:00:00Z", "2020-01-01T00:00:00Z"]:
                cache.write_text(json.dumps({"accessToken": "dummytoken", "expiresAt": end}))
                url = f"http://{s3.HOST}:{portal.server_port}"
                answers.append(read(config, AWS_ENDPOINT_URL_SSO=url))
        finally:
            portal.shutdown()
    assert answers[0] == 3 and "aws sso login" in answers[1]
    assert asked == [("/federation/credentials?account_id=1&role_name=A%26B", "dummytoken")]
