"""A draft as a `Source`, read as the same files on a disk would be, within a server's limits."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from sqlalchemy import select

from calliindex.errors import BadInputError, naming, within_memory
from calliindex.services.context import Context
from calliindex.services.intake.drafts import Draft
from calliindex.services.intake.uploads import UPLOADS
from calliindex.settings import Settings
from calliindex.sources.archive import Archives
from calliindex.sources.bagit import verify_bags
from calliindex.sources.base import Entry, Source
from calliindex.sources.content import STYLES_NAME, is_sheet, refused
from calliindex.sources.folder import file_entry
from calliindex.sources.labelling import is_system_file, sheet_folder
from calliindex.sources.limits import Allowance
from calliindex.sources.opening import open_file, open_listed
from calliindex.store import models

MAX_FILES = 10_000
"""In one upload, and again in its archives together."""
_EXPANSION = 10
"""An upload's archives may expand to this many times the largest request."""
_DIGEST_LENGTH = 16

Check = Callable[[bytes], object]
"""Raises `BadInputError` for a picture that the server does not take."""


@dataclass(frozen=True)
class _Checked:
    """The entries of a source whose URIs have no root yet, less those that were refused."""

    root: str
    rootless: Source
    faults: dict[str, str]

    @property
    def name(self) -> str:
        return self.rootless.name

    def entries(self) -> Iterator[Entry]:
        return map(self._entry, self.rootless.entries())

    def find(self, path: str) -> Entry | None:
        entry = self.rootless.find(path)
        return entry and self._entry(entry)

    def _entry(self, entry: Entry) -> Entry:
        rooted = replace(entry, uri=self.root + entry.uri)
        return refused(rooted, self.faults[entry.uri]) if entry.uri in self.faults else rooted


def title(draft: Draft) -> str:
    first, *others = dict.fromkeys(path.partition("/")[0] for path in draft.files)
    return f"{first} and {len(others):,} more" if others else first


@contextmanager
def open_checked(
    context: Context, draft: Draft, encoding: str | None, check: Check
) -> Iterator[Source]:
    """Its root follows from its pictures alone.

    So the same pictures with a corrected sheet are the same source, and other pictures under the
    same names are another.
    """
    with open_unchecked(context.settings, draft, encoding) as source:
        hashes, faults = _survey(draft, source, check)
    digest = hashlib.sha256("".join(sorted(hashes or draft.files.values())).encode()).hexdigest()
    start = f"{UPLOADS}{digest[:_DIGEST_LENGTH]}/"
    with context.database.read() as session:
        root = models.Source.root
        earlier = session.scalar(select(root).where(root.startswith(start)).order_by(root))
    with open_unchecked(context.settings, draft, encoding) as source:
        yield _Checked(earlier or start + title(draft), source, faults)


@contextmanager
def open_unchecked(settings: Settings, draft: Draft, encoding: str | None) -> Iterator[Source]:
    """As `enqueue` would open the one file, the one folder, or a folder that holds them all."""
    statuses = {sha256: (draft.folder / sha256).stat() for sha256 in draft.files.values()}
    size = sum(status.st_size for status in statuses.values())
    settings = _tightened(settings, draft, size)

    def entry(uri: str, path: str, sha256: str) -> Entry:
        found = file_entry(str(draft.folder / sha256), uri, path, statuses[sha256], settings)
        return replace(found, stamp=sha256, modified=None)

    with closing(Archives(settings, encoding)) as archives:
        name = title(draft)
        if list(draft.files) == [name]:
            with naming(name), _without_settings():
                source = open_file(entry("", name, draft.files[name]), archives)
            yield source
            return
        if not all(path.startswith(f"{name}/") for path in draft.files):
            name = ""
        paths = {path.removeprefix(f"{name}/"): sha256 for path, sha256 in draft.files.items()}
        entries = [entry(f"/{path}", path, paths[path]) for path in sorted(paths, key=_walk_order)]
        allowance = Allowance(size, settings)
        yield open_listed("", name, list(verify_bags(entries)), archives, allowance, unwrap=False)


def _walk_order(path: str) -> tuple[list[str], bool, str]:
    """A sheet must come before the files in its folder and below."""
    return path.split("/")[:-1], not is_sheet(path), path


def _tightened(settings: Settings, draft: Draft, size: int) -> Settings:
    """Archives' listings are kept in the draft, to go when it does."""
    ratio = max(1, _EXPANSION * settings.max_upload_mb * 2**20 // max(1, size))
    return settings.model_copy(
        update={
            "home": draft.folder,
            "max_file_mb": min(settings.max_file_mb, settings.max_upload_mb),
            "max_archive_ratio": min(settings.max_archive_ratio, ratio),
            "max_archive_members": min(settings.max_archive_members, MAX_FILES),
        }
    )


def _survey(draft: Draft, source: Source, check: Check) -> tuple[set[str], dict[str, str]]:
    """The hashes of the pictures that are taken, and by URI why the others are not."""
    hashes, faults = set(), {}
    for entry in source.entries():
        if entry.skip or is_system_file(entry.path) or _is_for_labels(entry.path):
            continue
        try:
            with _without_settings(), within_memory():
                data = entry.read()
        except BadInputError as error:
            faults[entry.uri] = str(error)
            continue
        sha256 = hashlib.sha256(data).hexdigest()
        if sha256 not in draft.verdicts:
            draft.verdicts[sha256] = _verdict(data, check)
        if cause := draft.verdicts[sha256]:
            faults[entry.uri] = cause
        else:
            hashes.add(sha256)
    draft.save()
    return hashes, faults


def _is_for_labels(path: str) -> bool:
    """Exactly what the walk does not take for a picture: anything else must be checked."""
    return sheet_folder(path) is not None or path.lower() == STYLES_NAME


def _verdict(data: bytes, check: Check) -> str | None:
    try:
        check(data)
    except BadInputError as error:
        return str(error)
    return None


@contextmanager
def _without_settings() -> Iterator[None]:
    """Raising the setting that a limit names would not lift an upload's tighter one."""
    try:
        yield
    except BadInputError as error:
        cause, is_limit, _ = str(error).partition("; raise CALLIINDEX_")
        raise BadInputError(cause + "; use the command line" * bool(is_limit)) from error
