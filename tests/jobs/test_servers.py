"""What an operator sees of a worker and beat."""

import json
import socket

import httpx

from tests.support import background, run_process, styled_folder, wait_until


def test_a_burst_makes_one_run_which_is_logged_measured_and_stopped_cleanly(
    cli, monkeypatch, tmp_path, postgres_url, redis_url
):
    monkeypatch.setenv("CALLIINDEX_DATABASE_URL", postgres_url)
    cli("enqueue", styled_folder(tmp_path / "in"))
    monkeypatch.setenv("CALLIINDEX_BROKER_URL", redis_url)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = tmp_path / "log"

    def runs():
        return [
            line["kind"] for line in map(json.loads, log.read_text().splitlines()) if "jobs" in line
        ]

    with (
        log.open("w") as stream,
        background("worker", "--concurrency=1", stderr=stream) as worker,
        background("beat", "--metrics-port", port),
    ):
        cli("reindex", "--wait")
        for number in range(3):
            cli("label", "set", f"seal/{number}.png", "clerical")
        wait_until(lambda: len(runs()) == 2)
        metrics = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
        assert cli("health").code == 0
    assert worker.returncode == 0
    assert runs() == ["refilter", "refilter"]
    assert "calliindex_files_done 6.0" in metrics
    assert 'calliindex_jobs{kind="refilter",state="pending"} 0.0' in metrics


def test_a_metrics_port_in_use_is_named(monkeypatch, redis_url):
    monkeypatch.setenv("CALLIINDEX_BROKER_URL", redis_url)
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        result = run_process("beat", "--metrics-port", port)
    assert result.code == 1
    assert f"Cannot serve the metrics on 127.0.0.1:{port}" in result.err
