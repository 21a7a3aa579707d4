"""docker-compose.yml is validated by Compose, and its commands run here without containers."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sysconfig
import zipfile
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
import sqlalchemy as sa
import yaml
from psycopg import sql

from tests.prerequisites import missing

ROOT = Path(__file__).resolve().parents[1]
LIBRARY = ROOT / "calliindex/sample/library.zip"
PASSWORD = "p@ss:/w%41rd #?&$x"
TOKEN = "a-long-token"


def compose_config(folder, password, token=TOKEN):
    """Follow the instructions: copy the example, fill in the secrets, and let Compose read it."""
    if not shutil.which("docker-compose"):
        missing("Compose is not installed (Debian package docker-compose)")
    example = (ROOT / "ops/calliindex.env.example").read_text()
    example = example.replace("TOKEN=''", f"TOKEN='{token}'")
    (folder / ".env").write_text(example.replace("PASSWORD=''", f"PASSWORD='{password}'"))
    return subprocess.run(
        ["docker-compose", "--env-file", folder / ".env", "config"],
        cwd=ROOT,
        env={name: value for name, value in os.environ.items() if f"\n{name}=" not in example},
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    result = compose_config(tmp_path_factory.mktemp("compose"), PASSWORD)
    assert result.returncode == 0, result.stderr
    return yaml.safe_load(result.stdout.replace("$$", "$"))["services"]


@pytest.mark.parametrize("secrets", [("", TOKEN), (PASSWORD, "")])
def test_there_is_no_default_password_or_token(tmp_path, secrets):
    result = compose_config(tmp_path, *secrets)
    assert result.returncode != 0
    assert "calliindex.env.example" in result.stderr


def test_only_the_web_service_is_published_and_only_on_loopback(services):
    assert [name for name, service in services.items() if "ports" in service] == ["web"]
    (port,) = services["web"]["ports"]
    assert "127.0.0.1" in str(port)


def test_services_wait_for_what_they_need(services):
    def awaited(name):
        return {other: how["condition"] for other, how in services[name]["depends_on"].items()}

    ready = {"migration": "service_completed_successfully", "redis": "service_healthy"}
    assert awaited("worker") == awaited("beat") == awaited("web") == ready
    assert awaited("migration") == {"postgres": "service_healthy"}
    assert all("healthcheck" in services[name] for name in ("postgres", "redis"))


@pytest.fixture
def native(services, postgres_server, redis_server, redis_url, home):
    """Give a service's own environment, with the throwaway servers in place of the containers."""
    given = services["postgres"]["environment"]
    role, database = sql.Identifier(given["POSTGRES_USER"]), sql.Identifier(given["POSTGRES_DB"])
    assert given["POSTGRES_PASSWORD"] == PASSWORD
    postgres_server.start()
    postgres_server.execute(sql.SQL("CREATE USER {} PASSWORD {}").format(role, PASSWORD))
    postgres_server.execute(sql.SQL("CREATE DATABASE {} OWNER {}").format(database, role))
    ports = {("postgres", 5432): postgres_server.port, ("redis", 6379): redis_server.port}

    def environment(service):
        variables = dict(services[service]["environment"])
        for name in ("CALLIINDEX_DATABASE_URL", "CALLIINDEX_BROKER_URL"):
            url = sa.make_url(variables[name])
            variables[name] = str(url.set(host="127.0.0.1", port=ports[url.host, url.port]))
        path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
        local = {"CALLIINDEX_HOME": str(home), "CALLIINDEX_WORKERS": "1", "PATH": path}
        return {**os.environ, **variables, **local}

    yield environment
    postgres_server.execute(sql.SQL("DROP DATABASE {} WITH (FORCE)").format(database))
    postgres_server.execute(sql.SQL("DROP USER {}").format(role))


@contextmanager
def running(command, **options):
    """Run a service, and stop it as Docker would: SIGTERM, and SIGKILL if that is not enough."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield
            assert process.poll() is None, f"{command} ended by itself"
        finally:
            process.terminate()
            try:
                process.wait(60)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise


def test_the_commands_index_the_sample(services, native, home):
    def run(service, command):
        options = {"env": native(service), "cwd": home, "timeout": 300}
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout

    run("migration", services["migration"]["command"])
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # Outside a container it stays on loopback.
    local = {"0.0.0.0": "127.0.0.1", "8000": str(port)}
    serve = [local.get(word, word) for word in services["web"]["command"]]
    with (
        running(services["worker"]["command"], env=native("worker"), cwd=home),
        running(services["beat"]["command"], env=native("beat"), cwd=home),
        running(serve, env=native("web"), cwd=home),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as web,
    ):
        run("worker", ["calliindex", "enqueue", LIBRARY, "--wait"])
        status = json.loads(run("worker", ["calliindex", "status", "--json"]))
        assert web.get("/api/status").status_code == 401
        assert web.get("/api/status", auth=("", TOKEN)).json()["images"] == status["images"]

    with zipfile.ZipFile(LIBRARY) as archive:
        images = sum(name.endswith(".png") for name in archive.namelist())
    assert status["images"] == sum(status["labels"].values()) == images
    assert status["jobs"]["failed"] == 0
    assert not list(home.glob("*.sqlite*")), "the embedded database was used"
