"""Adding to the library over HTTP."""

import io
from dataclasses import asdict, dataclass
from typing import Annotated

from fastapi import Form, HTTPException, Path, Response, UploadFile
from fastapi.responses import JSONResponse

from calliindex.errors import naming
from calliindex.services.admin.jobs import JobRecord, jobs_of
from calliindex.services.admin.source_progress import Progress, read_progress
from calliindex.services.context import Context
from calliindex.services.intake import sending
from calliindex.services.intake.delivery import Options, Receipt
from calliindex.services.intake.draft_source import MAX_FILES, Check
from calliindex.services.intake.drafts import Sent, new_draft
from calliindex.services.intake.preview import Planned
from calliindex.services.intake.uploads import Upload, file_name, take_uploads
from calliindex.sources.sheets.headings import parse_columns
from calliindex.web.dependencies import (
    InBulk,
    Jobs,
    Library,
    Listing,
    Text,
    api_router,
    read_upload,
)
from calliindex.web.schemas import JobList

router = api_router("api")

SourceId = Annotated[int, Path(ge=1, lt=2**31)]
ENCODING = "^[A-Za-z0-9_ -]{0,40}$"


@dataclass(frozen=True)
class Remark:
    name: str
    text: str


@dataclass(frozen=True)
class Remarks:
    problems: list[Remark]
    """Each sheet that cannot be read, and each row that matches no file."""
    notes: list[Remark]
    """How each sheet's columns were taken."""


@dataclass(frozen=True)
class DryRun(Remarks):
    files: list[Planned]


@dataclass(frozen=True)
class Delivery(Remarks):
    source_id: int
    source: str
    jobs: list[JobRecord]
    """Of the files that were new or changed."""
    unchanged: int


@router.post("/uploads", status_code=202)
def upload(
    context: Library,
    jobs: Jobs,
    _: InBulk,
    file: list[UploadFile],
    style: Text = None,
    writer: Text = None,
    character: Text = None,
    work: Text = None,
) -> JobList:
    """Queue images under these labels. If one cannot be read, none is taken."""
    uploads = []
    for one in file:
        with naming(file_name(one.filename)):
            uploads.append(Upload(one.filename, read_upload(one, context.settings.max_pages)))
    options = Options(style=style, writer=writer, character=character)
    receipt = take_uploads(context, uploads, options, work)
    jobs.wake()
    return JobList(list(jobs_of(context, receipt)))


@router.post(
    "/deliveries",
    status_code=202,
    response_model=Delivery,
    responses={200: {"model": DryRun}},
    form_limits={"max_files": MAX_FILES},
)
def deliver(
    context: Library,
    jobs: Jobs,
    _: InBulk,
    file: list[UploadFile],
    labels: UploadFile | None = None,
    style: Text = None,
    writer: Text = None,
    work: Text = None,
    encoding: Annotated[str | None, Form(pattern=ENCODING)] = None,
    column: Annotated[list[str] | None, Form()] = None,
    dry_run: Annotated[bool, Form()] = False,
) -> Delivery | Response:
    """As `enqueue`: images, PDFs and archives, with a sheet. A bad file fails alone."""
    options = Options(None, style, writer, encoding, columns=parse_columns(column or ()) or None)
    labelling, check = sending.Labelling(options, work), within_limits(context)
    with new_draft(context.settings) as draft:
        sending.fill(draft, list(map(sent, file)), sent(labels) if labels else None)
        if dry_run:
            files, receipt = sending.rehearse(context, draft, labelling, check)
            draft.discard()
            return JSONResponse(asdict(DryRun(*_remarks(receipt), files)))
        taken = sending.deliver(context, draft, labelling, check)
    jobs.wake()
    receipt = taken.receipt
    records = list(jobs_of(context, receipt))
    return Delivery(*_remarks(receipt), taken.source_id, taken.source, records, receipt.unchanged)


@router.get("/sources/{source_id}/progress")
def progress(context: Library, source_id: SourceId, _: Listing) -> Progress:
    """What has become of a source's files. All is done when `stage` is null."""
    if found := read_progress(context, source_id):
        return found
    raise HTTPException(404, f"There is no source {source_id}.")


def sent(file: UploadFile) -> Sent:
    return file.filename or "", file.file


def within_limits(context: Context) -> Check:
    """A picture in an archive meets the same test as one that is sent alone."""
    return lambda data: read_upload(UploadFile(io.BytesIO(data)), context.settings.max_pages)


def _remarks(receipt: Receipt) -> tuple[list[Remark], list[Remark]]:
    return [Remark(*one) for one in receipt.problems], [Remark(*one) for one in receipt.notes]
