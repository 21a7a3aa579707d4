"""Sources, the queue and its failures."""

from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Form, Response

from calliindex.errors import CalliindexError
from calliindex.services.admin import jobs as accounts
from calliindex.services.admin import retry as retrying
from calliindex.services.admin.status import read_status
from calliindex.services.catalogue import operations as catalogue_operations
from calliindex.services.intake import watches
from calliindex.vocabulary import JobState
from calliindex.web.dependencies import InBulk, Jobs, Library
from calliindex.web.pages.parameters import JobId, Number
from calliindex.web.pages.rendering import render, see_other

router = APIRouter()

_ROWS = 50


@router.get("/operations")
def operations(context: Library, start: Number = 0, retried: Number = 0) -> Response:
    return render(
        "operations",
        library=read_status(context),
        queue=catalogue_operations.jobs_by_kind(context),
        states=[state.value for state in JobState],
        failures=list(islice(accounts.list_jobs(context, JobState.FAILED), start, start + _ROWS)),
        start=start,
        size=_ROWS,
        watches=watches.list_watches(context),
        sources=catalogue_operations.recent_sources(context, _ROWS),
        retried=retried,
    )


@router.post("/operations/retry")
def retry(
    context: Library, jobs: Jobs, _: InBulk, job: Annotated[JobId | None, Form()] = None
) -> Response:
    retried = retrying.retry(context, [] if job is None else [job])
    jobs.wake()
    if problems := retried.stuck + retried.receipt.problems:
        causes = "; ".join(f"{name}: {why}" for name, why in problems[:5])
        raise CalliindexError(
            f"Queued {retried.queued} job(s), and not {len(retried.stuck)}. {causes}"
        )
    return see_other("/operations", retried=retried.queued)
