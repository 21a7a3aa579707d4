"""Transcribing over HTTP."""

from dataclasses import dataclass

from fastapi import UploadFile

from calliindex.errors import UsageError
from calliindex.services.annotations import transcribing
from calliindex.services.annotations.targets import resolve_all
from calliindex.sources.encodings import decode_text
from calliindex.web.annotation_api import PageField, Seen
from calliindex.web.dependencies import InBulk, Jobs, Library, Text, api_router

router = api_router("annotations")


@dataclass(frozen=True)
class TranscribedList:
    images: list[transcribing.Transcribed]


@router.post("/annotations/transcribe")
def transcribe(
    context: Library,
    jobs: Jobs,
    _: InBulk,
    target: Text = None,
    work: Text = None,
    page: PageField = None,
    text: Text = None,
    file: UploadFile | None = None,
    encoding: Text = None,
    seen: Seen = None,
) -> TranscribedList:
    """Put a text on the characters of an image or a work, and list where the two disagree.

    For a work, `seen` is the greatest of its images'.
    """
    if bool(target) == bool(work) or (work and page):
        raise UsageError("Give either a target, with a page if need be, or a work.")
    if bool(text) == bool(file):
        raise UsageError("Give either a text or a file.")
    text = decode_text(file.file.read(), encoding) if file else str(text)
    if work:
        images = transcribing.transcribe_work(context, work, text, seen)
    else:
        (found,) = resolve_all(context, [str(target)], page, by_path=False)
        images = [transcribing.transcribe(context, found, text, seen)]
    jobs.wake()
    return TranscribedList(images)
