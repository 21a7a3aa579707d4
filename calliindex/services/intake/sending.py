"""A delivery that is sent, not named: files, folders and archives, with a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

from sqlalchemy import select

from calliindex.errors import BadInputError, UsageError
from calliindex.services.context import Context
from calliindex.services.intake.arrivals import Ledger
from calliindex.services.intake.delivery import Options, Receipt, Terms
from calliindex.services.intake.draft_source import Check, open_checked
from calliindex.services.intake.drafts import Draft, Sent
from calliindex.services.intake.preview import Plan, Planned
from calliindex.services.intake.uploads import file_name
from calliindex.services.intake.walk import take_on_terms
from calliindex.sources.labelling import SHEET_NAMES, is_system_file
from calliindex.sources.sheets.limits import as_uploaded
from calliindex.store.models import Source

_SHEET_ENDINGS = tuple(name.removeprefix("labels") for name in SHEET_NAMES)


@dataclass(frozen=True)
class Labelling:
    """What is said of all the files, and how their sheets are read."""

    options: Options
    work: str | None = None


@dataclass(frozen=True)
class Taken:
    source_id: int
    source: str
    receipt: Receipt


def fill(draft: Draft, files: Sequence[Sent], sheet: Sent | None = None) -> None:
    """A sheet among the files, in no folder, is theirs whatever its name."""
    named = [(_relative_path(name), content) for name, content in files]
    sheets = [one for one in named if _is_loose_sheet(one[0])] + ([sheet] if sheet else [])
    others = [one for one in named if not _is_loose_sheet(one[0])]
    if len(sheets) > 1:
        both = " and ".join(file_name(name) for name, _ in sheets[:2])
        raise UsageError(f"{both} are both sheets; send one at a time.")
    if not others:
        raise UsageError("Send images, PDFs or archives. A sheet needs its files with it.")
    kept = dict.fromkeys((path, draft.keep(content)) for path, content in others)
    draft.files = _told_apart(list(kept))
    if sheets:
        give_sheet(draft, sheets[0])
    draft.save()


def give_sheet(draft: Draft, sheet: Sent) -> None:
    """In place of any that it has, as `--labels` is."""
    earlier = draft.sheet
    draft.sheet = file_name(sheet[0]), draft.keep(sheet[1])
    draft.save()
    if earlier and earlier[1] not in (draft.sheet[1], *draft.files.values()):
        (draft.folder / earlier[1]).unlink()


def rehearse(
    context: Context, draft: Draft, labelling: Labelling, check: Check
) -> tuple[list[Planned], Receipt]:
    """What `deliver` would do. Nothing is stored."""
    plan = Plan()
    return plan.files, _walk(context, draft, labelling, check, plan)[1]


def deliver(context: Context, draft: Draft, labelling: Labelling, check: Check) -> Taken:
    """Queue the files and discard the draft. If none can be accounted for, the draft stays."""
    root, receipt = _walk(context, draft, labelling, check, None)
    with context.database.read() as session:
        source_id = session.scalar(select(Source.id).filter_by(root=root))
    if source_id is None or not (receipt.changed or receipt.unchanged):
        causes = "; ".join(f"{name}: {cause}" for name, cause in receipt.problems[:5])
        raise BadInputError(causes or "The upload holds no files.")
    draft.discard()
    return Taken(source_id, root, receipt)


@as_uploaded()
def _walk(
    context: Context, draft: Draft, labelling: Labelling, check: Check, rehearsal: Ledger | None
) -> tuple[str, Receipt]:
    name, sheet = (draft.sheet[0], draft.read(draft.sheet[1])) if draft.sheet else (None, None)
    terms = Terms(context, replace(labelling.options, sheet=name), sheet, labelling.work)
    with open_checked(context, draft, terms.options.encoding, check) as source:
        receipt = take_on_terms(
            context, terms, [source.root], lambda _: nullcontext(source), rehearsal=rehearsal
        )
    return source.root, receipt


def _relative_path(claimed: str) -> str:
    """Only ever matched with a sheet's rows, and shown."""
    *folders, name = re.split(r"[/\\]", claimed)
    return "/".join(map(file_name, [*(one for one in folders if one.strip(". ")), name]))


def _is_loose_sheet(path: str) -> bool:
    return "/" not in path and path.lower().endswith(_SHEET_ENDINGS) and not is_system_file(path)


def _told_apart(files: list[tuple[str, str]]) -> dict[str, str]:
    """Files of one name, as phones send, get a folder each. A row then fits several, and fails."""
    counts, told = Counter(path for path, _ in files), {}
    for path, sha256 in files:
        folder, slash, name = path.rpartition("/")
        told[f"{folder}{slash}{sha256[:12]}/{name}" if counts[path] > 1 else path] = sha256
    return told
