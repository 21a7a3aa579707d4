"""The long-running processes of a server deployment."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from celery import Celery

    from calliindex.settings import Settings


def worker(
    concurrency: Annotated[
        int | None, typer.Option(min=1, help="Processes; CALLIINDEX_WORKERS by default.")
    ] = None,
) -> None:
    """Run jobs as a Celery worker."""
    app, settings = _checked_app()
    processes = concurrency or settings.workers
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.start(["--quiet", "worker", f"--concurrency={processes}", "--loglevel=WARNING", *quiet])


def beat() -> None:
    """Run the schedule, which recovers the jobs of lost workers and messages."""
    app, _ = _checked_app()
    # The default scheduler keeps a pickle on disk, and ours needs no memory between runs.
    app.start(["--quiet", "beat", "--scheduler=celery.beat:Scheduler", "--loglevel=WARNING"])


def _checked_app() -> tuple["Celery", "Settings"]:
    """Fail now, in one sentence, on what would otherwise fail in every task."""
    from calliindex.cli.output import say
    from calliindex.jobs.broker import Broker
    from calliindex.jobs.tasks import make_worker_app
    from calliindex.services.context import open_context
    from calliindex.settings import load_settings

    settings = load_settings()
    app = make_worker_app(settings)
    Broker(app).check()
    with open_context(settings):
        say("Connected to the database and to Redis.")
    return app, settings
