"""The JSON API. Images come only as uploads: no parameter names a path or a URL."""

from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import Annotated

from fastapi import Form, HTTPException, Path, Query, UploadFile

from calliindex import api
from calliindex.errors import naming
from calliindex.services.admin import removal
from calliindex.services.admin.jobs import JobRecord, find_job, list_jobs
from calliindex.services.admin.retry import retry
from calliindex.services.admin.status import Status, read_status
from calliindex.services.catalogue.operations import list_sources
from calliindex.services.catalogue.works import WorkAnswer
from calliindex.services.intake.uploads import file_name
from calliindex.vocabulary import (
    ALL_TOGETHER,
    NO_WRITING,
    JobState,
    Layout,
    Level,
    StyleMethod,
)
from calliindex.web.dependencies import (
    Jobs,
    LayoutField,
    Library,
    Recognising,
    Text,
    Top,
    api_router,
    read_upload,
    read_uploads,
)
from calliindex.web.schemas import HitList, JobList, SourceList, StyleResult

router = api_router("api")

JobId = Annotated[int, Path(ge=1, lt=2**63)]


@router.get("/status")
def status(context: Library) -> Status:
    """What the library holds, and its jobs by state."""
    return read_status(context)


@router.get("/jobs")
def all_jobs(
    context: Library,
    state: JobState | None = None,
    after: Annotated[int, Query(ge=0, lt=2**63, description="The last id already seen.")] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> JobList:
    """Jobs in the order of their ids."""
    with closing(list_jobs(context, state, after)) as records:
        return JobList(list(islice(records, limit)))


@router.get("/jobs/{job_id}")
def job(context: Library, job_id: JobId) -> JobRecord:
    """A file's job stays as its record. Other kinds go when they are done."""
    if record := find_job(context, job_id):
        return record
    raise HTTPException(404, f"There is no job {job_id}.")


@router.post("/jobs/{job_id}/retry", status_code=202)
def retry_job(context: Library, jobs: Jobs, job_id: JobId) -> JobRecord:
    """Queue a failed job again."""
    if job(context, job_id).state != JobState.FAILED:
        raise HTTPException(409, f"Job {job_id} has not failed.")
    record = job(context, job_id)
    for _, cause in retry(context, [job_id]).stuck:
        raise HTTPException(409, f"Job {job_id} was not queued: {cause}.")
    # Only a file's job outlives its success, and a worker may have been quick.
    record = find_job(context, job_id) or replace(record, state=JobState.DONE, reason=None)
    jobs.wake()
    return record


@router.get("/sources")
def sources(context: Library) -> SourceList:
    """Every source that has delivered a file."""
    return SourceList(list_sources(context))


@router.post("/sources/{source_id}/withdraw")
def withdraw(
    context: Library, jobs: Jobs, source_id: int, dry_run: Annotated[bool, Form()] = False
) -> removal.Withdrawal:
    """Delete a source, its labels, and the images that no other source holds."""
    roots = [one.source for one in list_sources(context) if one.id == source_id]
    if not roots:
        raise HTTPException(404, f"There is no source {source_id}.")
    plan = removal.plan_withdrawal(context, roots)
    if not dry_run:
        removal.withdraw(context, roots)
        jobs.wake()
    return plan


@router.post("/query/style")
def query_style(
    context: Library,
    _: Recognising,
    file: list[UploadFile],
    method: Annotated[StyleMethod, Form()] = StyleMethod.AUTO,
    layout: LayoutField = Layout.AUTO,
) -> StyleResult:
    """Name the script style of an image, or of several as one work. Nothing is stored."""
    images = read_uploads(file)
    path = ALL_TOGETHER if len(file) > 1 else file_name(file[0].filename)
    with naming(path):
        answer = api.Library(context).style(*images, method=method, layout=layout)
    return StyleResult(**vars(answer), path=path, reason=None if answer.style else NO_WRITING)


@router.get("/query/work")
def query_work(context: Library, title: str) -> WorkAnswer:
    """The style of a stored work's main text, and of each of its colophons."""
    return api.Library(context).work(title)


@router.post("/query/similar")
def query_similar(
    context: Library,
    _: Recognising,
    file: UploadFile,
    top: Top = 10,
    level: Annotated[Level, Form()] = Level.AUTO,
    style: Text = None,
    writer: Text = None,
    exclude_work: Annotated[list[str] | None, Form()] = None,
    other_works: Annotated[bool, Form()] = False,
    layout: LayoutField = Layout.AUTO,
) -> HitList:
    """Find characters, pages or works in a like hand. Nothing is stored."""
    with naming(file_name(file.filename)):
        hits = api.Library(context).similar(
            read_upload(file),
            top=top,
            level=level,
            style=style,
            writer=writer,
            exclude_works=exclude_work or (),
            other_works=other_works,
            layout=layout,
        )
    return HitList(hits, hits.backlog.waiting)
