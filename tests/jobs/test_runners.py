"""The real command on real processes: a local pool, and Celery on PostgreSQL and Redis."""

from calliindex.cli.demo import SAMPLE
from tests.support import background, run_process


def index_and_ask():
    enqueued = run_process("enqueue", SAMPLE / "library.zip", SAMPLE / "unseen", "--wait")
    assert enqueued.code == 0, enqueued.err
    status = run_process("status", "--json").record
    listing = run_process("label", "list", "--json").records
    answers = run_process("query", "style", SAMPLE / "unseen", "--method", "sift", "--json")
    return status, sorted(listing, key=lambda row: row["image"]), answers.records


def test_celery_workers_and_the_local_pool_give_the_same_library(
    monkeypatch, tmp_path, postgres_url, redis_url
):
    status, listing, answers = embedded = index_and_ask()
    assert status["images"] == status["jobs"]["done"] == len(listing)
    assert status["predictions"] == len(answers) == 10
    assert sum(f"/{answer['style']}-" in answer["path"] for answer in answers) >= 8

    monkeypatch.setenv("CALLIINDEX_DATABASE_URL", postgres_url)
    monkeypatch.setenv("CALLIINDEX_BROKER_URL", redis_url)
    monkeypatch.setenv("CALLIINDEX_HOME", str(tmp_path / "one"))
    with background("worker", "--concurrency=1"):
        monkeypatch.setenv("CALLIINDEX_HOME", str(tmp_path / "two"))
        with background("worker", "--concurrency=1"):
            monkeypatch.setenv("CALLIINDEX_HOME", str(tmp_path / "client"))
            assert index_and_ask() == embedded


def test_with_a_broker_enqueue_returns_at_once(monkeypatch, cli, redis_url):
    monkeypatch.setenv("CALLIINDEX_BROKER_URL", redis_url)
    assert cli("enqueue", SAMPLE / "unseen", "--json").record["queued"] == 10
    assert cli("status", "--json").record["jobs"]["pending"] == 10
