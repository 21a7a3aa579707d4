"""Importing PAGE XML and ALTO: finding the stored page that each document describes."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from sqlalchemy import select

from calliindex.errors import BadInputError, UsageError, explain
from calliindex.interchange.documents import OtherXmlError, read_documents
from calliindex.interchange.layout import Document, Mark
from calliindex.interchange.safe_xml import MAX_BYTES
from calliindex.services.annotations.corrections import ConflictError
from calliindex.services.annotations.imported_page import Imported, import_page
from calliindex.services.annotations.targets import Target, resolve_all
from calliindex.services.context import Context
from calliindex.sources.labelling import is_system_file
from calliindex.store.models import Image, Location, Page
from calliindex.vocabulary import name_key


def import_files(
    context: Context,
    paths: Sequence[Path],
    image: str | None = None,
    page: int | None = None,
    is_checked: bool = False,
) -> Iterator[Imported]:
    """A result for each page, or for each file that fails. A folder stands for its XML files."""
    listed = [(path, _xml_files(path)) for path in paths]
    _require_one(sum(len(files) for _, files in listed), image, page)
    image_id = resolve_all(context, [image])[0].image_id if image else None
    importer = _Importer(context, image_id, page, is_checked)
    for path, files in listed:
        is_empty = True
        for file in files:
            try:
                with file.open("rb") as stream:
                    documents = read_documents(stream.read(MAX_BYTES + 1))
            except (BadInputError, OSError) as error:
                if isinstance(error, OtherXmlError) and file != path:
                    continue
                yield Imported(str(file), error=explain(error))
            else:
                yield from importer.take(str(file), documents, file.parent)
            is_empty = False
        if is_empty:
            yield Imported(str(path), error="it holds no PAGE XML or ALTO file")


def import_uploads(
    context: Context,
    files: Sequence[tuple[str, bytes]],
    sha256: str | None = None,
    page: int | None = None,
    is_checked: bool = False,
) -> Iterator[Imported]:
    """The same for names and contents. No file on this host is looked at."""
    _require_one(len(files), sha256, page)
    image_id = resolve_all(context, [sha256], by_path=False)[0].image_id if sha256 else None
    importer = _Importer(context, image_id, page, is_checked)
    for name, data in files:
        try:
            yield from importer.take(name, read_documents(data))
        except BadInputError as error:
            yield Imported(name, error=str(error))


def _xml_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [
        file
        for file in sorted(path.rglob("*"))
        if file.suffix.lower() == ".xml"
        and file.is_file()
        and not is_system_file(file.relative_to(path).as_posix())
    ]


def _require_one(count: int, image: str | None, page: int | None) -> None:
    if (image or page) and count > 1:
        raise UsageError("Name an image or a page for one file at a time.")


class _Importer:
    def __init__(
        self, context: Context, image_id: int | None, page: int | None, is_checked: bool
    ) -> None:
        self._context, self._image_id, self._page = context, image_id, page
        self._is_checked = is_checked

    def take(
        self, path: str, documents: Sequence[Document], folder: Path | None = None
    ) -> Iterator[Imported]:
        for document in documents:
            try:
                if self._page and document.number:
                    raise BadInputError("it has several pages, so leave the page out")
                image_id = self._image_id or self._image_of(document, path, folder)
                result, target = self._page_of(document, path, image_id)
                import_page(self._context, target, document, self._is_checked, result)
                yield result
            except (BadInputError, UsageError, ConflictError) as error:
                yield Imported(path, error=str(error))

    def _image_of(self, document: Document, path: str, folder: Path | None) -> int:
        name = _parts(document.image_name or path)
        with self._context.database.read() as session:
            for sha256 in _hashes(document, folder):
                if found := session.scalar(select(Image.id).filter_by(sha256=sha256)):
                    return found
        stem = PurePosixPath(name[-1]).stem
        alike = self._by_stem.get(stem) or self._by_stem.get(name[-1])
        if not alike and not document.image_name:  # As in scan.jpg.xml or scan.alto.xml.
            alike = self._by_stem.get(PurePosixPath(stem).stem)
        if not alike:
            shown = document.image_name or PurePosixPath(path).stem
            raise BadInputError(f'the library has no image "{shown:.200}"; add it, or name another')
        folders = {*name[:-1]} or {*_parts(path)[:-1]}
        fits: dict[tuple[int, bool], set[int]] = defaultdict(set)
        for parts, image_id in alike:
            fits[len(folders.intersection(parts[:-1])), parts[-1] == name[-1]].add(image_id)
        best, *others = fits[max(fits)]
        if others:
            raise BadInputError(f'several images are called "{stem}"; name the one that is meant')
        return best

    @cached_property
    def _by_stem(self) -> dict[str, list[tuple[list[str], int]]]:
        """Each image's paths. A transcription is often made on a copy in another format."""
        found = defaultdict(list)
        paths = select(Location.path, Image.id).join(Image, Image.sha256 == Location.sha256)
        with self._context.database.read() as session:
            for path, image_id in session.execute(paths):
                parts = _parts(path)
                found[PurePosixPath(parts[-1]).stem].append((parts, image_id))
        return found

    def _page_of(self, document: Document, path: str, image_id: int) -> tuple[Imported, Target]:
        with self._context.database.read() as session:
            sha256 = session.get_one(Image, image_id).sha256
            listed = select(Page.number, Page.id).filter_by(image_id=image_id)
            pages = dict(session.execute(listed).all())
        number = self._page or document.number
        if not number and len(pages) > 1:
            recorded = document.marks.get(Mark.PAGE, "")
            if document.marks.get(Mark.SHA256) != sha256 or not re.fullmatch(r"\d{1,9}", recorded):
                raise BadInputError(f"its image has {len(pages)} pages; name one")
            number = int(recorded)
        if (number := number or 1) not in pages:
            raise BadInputError(f"its image has no page {number}")
        return Imported(path, sha256, number), Target(image_id, pages[number])


def _parts(path: str) -> list[str]:
    """A path or an address from any system, without regard to case."""
    return re.split(r"[/\\]", name_key(unquote(path)).casefold())


def _hashes(document: Document, folder: Path | None) -> Iterator[str]:
    """Those that it records, then that of the picture beside it or a folder up."""
    recorded = (document.marks.get(key, "") for key in (Mark.SHA256, Mark.COPY))
    yield from (one for one in recorded if re.fullmatch("[0-9a-f]{64}", one))
    name = re.split(r"[/\\]", document.image_name)[-1]
    for place in (folder, folder.resolve().parent) if folder else ():
        try:
            if (place / name).is_file():
                with (place / name).open("rb") as file:
                    yield hashlib.file_digest(file, "sha256").hexdigest()
                return
        except OSError:
            return
