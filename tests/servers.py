"""Throwaway PostgreSQL, Redis and S3 servers on free loopback ports."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psycopg
import redis
import trustme

HOST = "127.0.0.1"
PATIENCE = 60  # seconds for a server to start or stop on a busy machine


class ProgramMissingError(Exception):
    """The server is not installed."""


class Server:
    """A server process with its own folder. It keeps its port and URL across restarts."""

    stop_signal = signal.SIGTERM

    def __init__(self, user=None):
        self.port = free_port()
        # Not under pytest's temporary folder, which another user may not enter.
        self.folder = Path(tempfile.mkdtemp(prefix="calliindex-server-"))
        self._process = None
        self._options = {"cwd": self.folder, "stdin": subprocess.DEVNULL}
        if user:
            os.chown(self.folder, user.pw_uid, user.pw_gid)
            self._options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}

    def command(self):
        raise NotImplementedError

    def answers(self):
        raise NotImplementedError

    def start(self):
        """Start the server unless it is running, and wait until it answers."""
        if self._process:
            return
        log = self.folder / "log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                self.command(), stdout=output, stderr=output, **self._options
            )
        deadline = time.monotonic() + PATIENCE
        while not self.answers():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"{type(self).__name__} did not start:\n{log.read_text()}")
            time.sleep(0.05)

    def stop(self):
        if self._process:
            self._process.send_signal(self.stop_signal)
            self._process.wait(PATIENCE)
            self._process = None

    def restart(self):
        self.stop()
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)


class PostgresServer(Server):
    """Asks for a password, as a real one does. Its data survives a restart."""

    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave

    def __init__(self):
        self._programs = postgres_programs()
        super().__init__(unprivileged_user())
        self.password = secrets.token_hex(12)
        self.url = self.url_of("postgres")
        password_file = self.folder / "password"
        password_file.write_text(self.password)
        password_file.chmod(0o644)  # for the server's user; the folder keeps others out
        initdb = [self._programs / "initdb", "--pgdata=data", "--username=postgres", "--no-sync"]
        initdb += ["--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8", "--locale=C"]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **self._options)

    def command(self):
        address = ["-h", HOST, "-p", str(self.port), "-k", ""]
        return [self._programs / "postgres", "-D", "data", "-F", *address]

    def answers(self):
        try:
            self.execute("SELECT 1")
        except psycopg.OperationalError:
            return False
        return True

    def execute(self, statement):
        """Run one statement as the superuser, outside a transaction."""
        with psycopg.connect(self.url.replace("+psycopg", ""), autocommit=True) as connection:
            connection.execute(statement)

    def url_of(self, database):
        return f"postgresql+psycopg://postgres:{self.password}@{HOST}:{self.port}/{database}"


class RedisServer(Server):
    """Saves nothing, so a restart loses every queued message."""

    def __init__(self):
        self._program = shutil.which("redis-server")
        if not self._program:
            raise ProgramMissingError("Redis is not installed (Debian package redis-server)")
        super().__init__()
        self.url = f"redis://{HOST}:{self.port}/0"

    def command(self):
        return [self._program, "--bind", HOST, "--port", str(self.port), "--save", ""]

    def answers(self):
        try:
            with redis.Redis.from_url(self.url) as client:
                return client.ping()
        except redis.ConnectionError:
            return False

    def flush(self):
        with redis.Redis.from_url(self.url) as client:
            client.flushall()


class TlsRedisServer(RedisServer):
    """Also speaks TLS, with a certificate for its address alone from an authority of its own."""

    def __init__(self):
        super().__init__()
        self.tls_port = free_port()
        self.authority = self.folder / "authority.pem"
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.authority)
        certificate = authority.issue_cert(HOST)
        certificate.private_key_and_cert_chain_pem.write_to_path(self.folder / "server.pem")

    def command(self):
        return [
            *super().command(),
            *("--tls-port", str(self.tls_port), "--tls-auth-clients", "no"),
            *("--tls-cert-file", "server.pem", "--tls-key-file", "server.pem"),
        ]


class S3Server(Server):
    """SeaweedFS, which checks keys as a real service does."""

    stop_signal = signal.SIGKILL  # its orderly stop takes many seconds

    def __init__(self):
        self._program = shutil.which("weed")
        if not self._program:
            raise ProgramMissingError("SeaweedFS is not on the PATH (conda-forge's seaweedfs)")
        super().__init__()
        self.url = f"http://{HOST}:{self.port}"
        self.key, self.secret = "test", secrets.token_hex(12)
        keys = [{"accessKey": self.key, "secretKey": self.secret}]
        identity = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "Write"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def command(self):
        parts = ("master.port", "volume.port", "filer.port")
        ports = [*parts, *(f"{part}.grpc" for part in (*parts, "s3.port"))]
        return [
            *(self._program, "server", "-dir=.", f"-ip={HOST}", f"-ip.bind={HOST}"),
            *("-master.telemetry=false", "-master.volumeSizeLimitMB=16", "-volume.max=32"),
            *("-master.peers=none", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"),
            *(f"-s3.port={self.port}", f"-s3.ip.bind={HOST}"),
            *(f"-{name}={free_port()}" for name in ports),
        ]

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def environment(self):
        return aws_environment(self.url, self.key, self.secret)


def aws_environment(url, key, secret):
    """Settings under which an AWS client knows of this server and nothing else."""
    return {
        "AWS_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": key,
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": HOST,
    }


def free_port():
    """Below those of outgoing connections, one of which could take it before the server does."""
    while True:
        port = 10_000 + secrets.randbelow(22_000)
        with suppress(OSError), socket.create_server((HOST, port)):
            return port


def postgres_programs():
    """The folder that holds both initdb and postgres. Debian keeps it off the PATH."""
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    if initdb := shutil.which("initdb"):
        folders.append(Path(initdb).resolve().parent)
    for folder in folders:
        if all(shutil.which(name, path=folder) for name in ("initdb", "postgres")):
            return folder
    raise ProgramMissingError("PostgreSQL is not installed (Debian package postgresql)")


def unprivileged_user():
    """Who runs PostgreSQL, which refuses to run as root; None for the present user."""
    if not hasattr(os, "geteuid") or os.geteuid() != 0:
        return None
    import pwd  # absent on Windows

    return pwd.getpwnam("nobody")
