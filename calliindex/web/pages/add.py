"""Adding files: an upload, its dry run, and the progress of its jobs."""

import asyncio
import re
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, FastAPI, Form, HTTPException, Query, Response, UploadFile
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from calliindex.errors import BadInputError, UsageError
from calliindex.ordering import natural_key
from calliindex.services.admin import removal
from calliindex.services.admin.source_progress import MOST_LISTED
from calliindex.services.admin.status import read_status
from calliindex.services.annotations import styles
from calliindex.services.catalogue.operations import list_sources
from calliindex.services.context import Context
from calliindex.services.intake import drafts, sending, sheet_choices
from calliindex.services.intake.delivery import Options, Receipt
from calliindex.services.intake.draft_source import MAX_FILES, title
from calliindex.services.intake.preview import Action, Planned
from calliindex.services.intake.uploads import UPLOADS
from calliindex.sources.sheets.headings import LABEL_FIELDS, METADATA, parse_columns
from calliindex.web import upload_api
from calliindex.web.dependencies import MAX_MEGAPIXELS, InBulk, Jobs, Library, Listing
from calliindex.web.pages.parameters import Number, Text
from calliindex.web.pages.rendering import render, see_other
from calliindex.web.upload_api import SourceId, sent, within_limits

_ROWS = 200
_RECENT = 10
_SWEEP_SECONDS = 300
_FAILURES_FIRST = [Action.FAIL, Action.TAKE, Action.UNCHANGED, Action.SKIP]
_ENCODINGS = {
    "utf-8": "UTF-8",
    "gb18030": "GBK",
    "big5hkscs": "Big5",
    "cp932": "Shift-JIS",
    "cp1252": "Windows-1252",
}
_IN_PLACE_OF_OPTIONS = {
    r" \(--encoding [\w-]+\)": "",
    "give the option that fits": "choose the reading that fits",
    "give --encoding": "choose its encoding",
    "give --column NAME=path": "choose it under Columns",
    rf"^{UPLOADS}\w+/([^/]*/)?": "",
}


@asynccontextmanager
async def _sweeping(app: FastAPI) -> AsyncIterator[None]:
    async def sweep() -> None:
        while True:
            await run_in_threadpool(drafts.sweep, app.state.context.settings)
            await asyncio.sleep(_SWEEP_SECONDS)

    task = asyncio.create_task(sweep())
    try:
        yield
    finally:
        task.cancel()


router = APIRouter(prefix="/add", lifespan=_sweeping)


class Choices(BaseModel):
    """They travel in the address and the forms, so that what is added is what was shown."""

    style: Text = ""
    writer: Text = ""
    work: Text = ""
    encoding: Annotated[str, Field(pattern=upload_api.ENCODING)] = ""
    column: list[Text] = []

    def pairs(self) -> list[tuple[str, str]]:
        single = self.model_dump(exclude={"column"}).items()
        return [pair for pair in (*single, *(("column", one) for one in self.column)) if pair[1]]

    def labelling(self) -> sending.Labelling:
        style, writer, work = (one.strip() or None for one in (self.style, self.writer, self.work))
        columns = parse_columns(filter(None, self.column)) or None
        options = Options(None, style, writer, self.encoding or None, columns=columns)
        return sending.Labelling(options, work)


class Viewing(Choices):
    start: Number = Field(0, exclude=True)


class Sending(Choices):
    file: list[UploadFile] = Field([], exclude=True)
    labels: UploadFile | None = Field(None, exclude=True)

    @property
    def sheet(self) -> drafts.Sent | None:
        """For an input that was left empty, browsers send a file with no name."""
        return sent(self.labels) if self.labels and self.labels.filename else None


@router.get("")
def add(context: Library) -> Response:
    return render(
        "add",
        is_empty=not read_status(context).images,
        styles=styles.known(context).styles,
        choices=Choices(),
        limits={"bytes": context.settings.max_upload_mb * 2**20, "files": MAX_FILES},
        megapixels=MAX_MEGAPIXELS,
        recent=list(reversed(_uploads(context).items()))[:_RECENT],
    )


@router.post("", form_limits={"max_files": MAX_FILES})
def upload(context: Library, _: InBulk, form: Annotated[Sending, Form()]) -> Response:
    with drafts.new_draft(context.settings) as draft:
        sending.fill(draft, [sent(one) for one in form.file if one.filename], form.sheet)
    return _see_dry_run(draft, form)


@router.get("/sources/{source_id}")
def progress(context: Library, source_id: SourceId, _: Listing) -> Response:
    _upload_root(context, source_id)
    found = upload_api.progress(context, source_id, None)
    return render(
        "add_progress", source_id=source_id, progress=found, most=MOST_LISTED, plain=_plain
    )


@router.get("/sources/{source_id}/withdraw")
def ask_to_withdraw(context: Library, source_id: SourceId, _: Listing) -> Response:
    root = _upload_root(context, source_id)
    plan = removal.plan_withdrawal(context, [root])
    return render("add_withdraw", source_id=source_id, source=root, plan=plan)


@router.post("/sources/{source_id}/withdraw")
def withdraw(context: Library, jobs: Jobs, source_id: SourceId, _: InBulk) -> Response:
    removal.withdraw(context, [_upload_root(context, source_id)])
    jobs.wake()
    return see_other("/add")


@router.get("/{token}")
def dry_run(
    context: Library, _: InBulk, token: str, choices: Annotated[Viewing, Query()]
) -> Response:
    files: list[Planned] = []
    receipt, obstacle = Receipt(), ""
    with _opened(context, token) as draft:
        try:
            labelling = choices.labelling()
            files, receipt = sending.rehearse(context, draft, labelling, within_limits(context))
        except (BadInputError, UsageError) as error:
            obstacle = str(error)
        headings = sheet_choices.headings_of(context.settings, draft, choices.encoding or None)
    files.sort(key=lambda one: (_FAILURES_FIRST.index(one.action), natural_key(one.path)))
    causes = [obstacle, *(cause for _, cause in receipt.problems), *(f.reason or "" for f in files)]
    return render(
        "add_dry_run",
        draft=draft,
        name=title(draft),
        choices=choices,
        query=urlencode(choices.pairs()),
        styles=styles.known(context).styles,
        encodings=_ENCODINGS,
        readings=sheet_choices.readings_in(causes),
        headings=headings,
        fields=[*LABEL_FIELDS, METADATA],
        obstacle=obstacle,
        receipt=receipt,
        counts=Counter(one.action.value for one in files),
        files=files,
        size=_ROWS,
        plain=_plain,
    )


@router.post("/{token}")
def choose(context: Library, _: InBulk, token: str, form: Annotated[Sending, Form()]) -> Response:
    with _opened(context, token) as draft:
        if form.sheet:
            sending.give_sheet(draft, form.sheet)
            form.encoding, form.column = "", []  # They were chosen for the other sheet.
    return _see_dry_run(draft, form)


@router.post("/{token}/confirm")
def confirm(
    context: Library, jobs: Jobs, _: InBulk, token: str, choices: Annotated[Choices, Query()]
) -> Response:
    with _opened(context, token) as draft:
        taken = sending.deliver(context, draft, choices.labelling(), within_limits(context))
    jobs.wake()
    return see_other(f"/add/sources/{taken.source_id}")


@router.post("/{token}/discard")
def discard(context: Library, _: InBulk, token: str) -> Response:
    with _opened(context, token) as draft:
        draft.discard()
    return see_other("/add")


@contextmanager
def _opened(context: Context, token: str) -> Iterator[drafts.Draft]:
    try:
        with drafts.open_draft(context.settings, token) as draft:
            yield draft
    except drafts.DraftGoneError as error:
        raise HTTPException(404, str(error)) from None


def _uploads(context: Context) -> dict[int, str]:
    """The roots of the sources that were drafts, by id."""
    sources = list_sources(context)
    return {one.id: one.source for one in sources if re.match(f"{UPLOADS}.", one.source)}


def _upload_root(context: Context, source_id: int) -> str:
    if root := _uploads(context).get(source_id):
        return root
    raise HTTPException(404, "There is no such upload. It may have been withdrawn.")


def _see_dry_run(draft: drafts.Draft, choices: Choices) -> Response:
    return see_other(f"/add/{draft.token}?{urlencode(choices.pairs())}".removesuffix("?"))


def _plain(message: str) -> str:
    """In the words of this screen, where the command's would name an option or a URI."""
    for pattern, words in _IN_PLACE_OF_OPTIONS.items():
        message = re.sub(pattern, words, message)
    return message
