"""Taking in files that arrive as bytes, with no place where they could be read again."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from calliindex.services.annotations.statements import restate
from calliindex.services.context import Context
from calliindex.services.intake.arrivals import Copies, examine
from calliindex.services.intake.delivery import Options, Receipt, Terms
from calliindex.services.intake.recorder import Recorder
from calliindex.sources.base import Entry, Labels
from calliindex.sources.labelling import Labeller, tidy_name, tidy_transcription
from calliindex.sources.limits import check_file_size
from calliindex.store import locations

UPLOADS = "upload:"
"""The root of their source, and the start of that of each draft. None is ever opened."""

_MAX_NAME_LENGTH = 200
_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def file_name(claimed: str | None) -> str:
    """What a sender calls a file, less any folders. It is shown, and never opened."""
    name = _NOT_TEXT.sub("\ufffd", re.split(r"[/\\]", claimed or "")[-1])
    return name[-_MAX_NAME_LENGTH:] if name.strip(". ") else "unnamed"


@dataclass(frozen=True)
class Upload:
    name: str | None
    data: bytes


@dataclass(frozen=True)
class _Uploads:
    """A `Source` in memory. It has no sheets and no folders that could name a style."""

    uploads: Sequence[Upload]
    labels: Labels
    context: Context
    root: str = UPLOADS
    name: str = ""

    def entries(self) -> Iterator[Entry]:
        return map(self._entry, self.uploads)

    def find(self, path: str) -> None:
        return None

    def _entry(self, upload: Upload) -> Entry:
        def read() -> bytes:
            check_file_size(len(upload.data), self.context.settings)
            return upload.data

        # With the hash in the URI, two files of one name never replace each other.
        sha256, name = hashlib.sha256(upload.data).hexdigest(), file_name(upload.name)
        return Entry(f"{UPLOADS}{sha256}/{name}", name, sha256, read, self.labels)


def take_uploads(
    context: Context, uploads: Sequence[Upload], options: Options, work: str | None = None
) -> Receipt:
    """Queue the files. The receipt has the location of each, also when it was here before."""
    if options.character is not None:
        tidy_transcription(options.character)
    terms, receipt, copies = Terms(context, options), Receipt(), Copies()
    source = _Uploads(uploads, Labels(work=None if work is None else tidy_name(work)), context)
    labeller = Labeller(source, terms.styles, terms.defaults)
    recorder = Recorder(context, UPLOADS, Options(), receipt, terms.checked_at)
    entries = {entry.uri: entry for entry in source.entries()}
    restate(context, list(entries), terms.defaults)
    with context.database.read() as session:
        known = locations.known(session, UPLOADS, list(entries))
    for uri, entry in entries.items():
        if arrival := examine(entry, known.get(uri), labeller, terms.defaults, copies):
            recorder.add(arrival)
        else:
            receipt.changed.append(known[uri].id)
    recorder.flush()
    return receipt
