"""Getting jobs done with no broker, for callers inside someone else's program.

A few are done in place. For more, the local pool runs from a process of its own: its workers import
their parent's main module, and so would run an unguarded script again.
"""

import json
import logging
import os
import subprocess
import sys
from functools import partial

from pydantic import SecretStr
from sqlalchemy import select

from calliindex.errors import CalliindexError, explain, is_explainable
from calliindex.jobs import runner
from calliindex.jobs.dispatch import Dispatcher
from calliindex.services.context import Context, open_context
from calliindex.settings import Settings
from calliindex.store import queue
from calliindex.store.job_kinds import JobKind, Subject
from calliindex.store.models import Job
from calliindex.vocabulary import JobState

_AWAITED = [kind for kind in JobKind if kind.progress]

runner.log.addHandler(logging.NullHandler())  # A job's failure is reported through its row.


def run_jobs(context: Context) -> None:
    """Return when the queued jobs are done, having started processes only if that is worth it."""
    runner.run_until_idle(context, partial(_is_light, context))
    if _open_jobs(context):  # Too many, or some that another process holds.
        run_jobs_apart(context.settings)


def _is_light(context: Context) -> bool:
    """A file that has been tried before may have crashed its decoder, and the process with it."""
    on_files = [job for job in _open_jobs(context) if JobKind(job.kind).subject != Subject.LIBRARY]
    is_retried = any(job.attempts and job.state == JobState.PENDING for job in on_files)
    return len(on_files) <= queue.INTERACTIVE_UP_TO and not is_retried


def _open_jobs(context: Context) -> list[Job]:
    """Enough of them to tell whether they are few."""
    jobs = select(Job).where(Job.state.in_(queue.OPEN), Job.kind.in_(_AWAITED))
    with context.database.read() as session:
        return list(session.scalars(jobs.limit(queue.INTERACTIVE_UP_TO + len(JobKind))))


def run_jobs_apart(settings: Settings) -> None:
    """Return when the queued jobs are done. The settings go by pipe, as they hold passwords."""
    values = {
        name: value.get_secret_value() if isinstance(value, SecretStr) else value
        for name, value in settings
    }
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=json.dumps(values, default=str).encode(),
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )
    if done.returncode:
        cause = done.stdout.decode() or f"The jobs' process ended with code {done.returncode}."
        raise CalliindexError(cause)


def _main() -> None:
    try:
        with open_context(Settings(**json.load(sys.stdin))) as context:
            Dispatcher(context).run(wait=True)
    except Exception as error:
        if not is_explainable(error):
            raise
        sys.stdout.buffer.write(explain(error).encode(errors="backslashreplace"))
        sys.exit(1)


if __name__ == "__main__":
    _main()
