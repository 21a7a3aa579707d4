"""How the jobs of a book's pages bear on the queue, and on the record of the book's file."""

from collections.abc import Collection

from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from calliindex.services.annotations.aligning import first_misfits
from calliindex.services.pipeline.pages import IS_BOOK
from calliindex.store import queue
from calliindex.store.job_kinds import JobKind, Subject, kinds_on
from calliindex.store.locations import ITS_JOB
from calliindex.store.models import Character, Image, Job, Location, Page
from calliindex.vocabulary import NO_WRITING, JobState

_UNREADABLE = "none of its pages can be read"
_HAS_FAILED = queue.has_job(JobKind.DESCRIBE, Page.id, JobState.FAILED)


def unread_pages(session: Session, image_ids: Collection[int]) -> list[int]:
    """Those that have failed. A file that is delivered again gets another try at them."""
    unread = select(Page.id).where(Page.image_id.in_(image_ids), Page.found_by.is_(None))
    return list(session.scalars(unread.where(_HAS_FAILED)))


def give_way(session: Session, image_ids: Collection[int]) -> None:
    """A long book is bulk work even if it came alone, or it would hold up everybody's files."""
    long = select(Page.image_id).where(
        Page.image_id.in_(image_ids), Page.number == queue.INTERACTIVE_UP_TO + 1
    )
    if books := session.scalars(long).all():
        pages = select(Page.id).where(Page.image_id.in_(books))
        theirs = update(Job).where(Job.kind.in_(kinds_on(Subject.PAGE)), Job.subject.in_(pages))
        session.connection().execute(theirs.values(is_bulk=True))


def conclude(session: Session, image_ids: Collection[int], failing: Collection[int]) -> None:
    """Put in a book's record that it is unreadable or blank, or take that out again.

    A record that says nothing else says where its text disagrees with a page.

    The caller has locked the images. `failing` are the pages whose jobs it is about to fail.
    """
    its_page = exists().where(Page.image_id == Image.id)
    unread = its_page.where(Page.found_by.is_(None))
    books = select(
        Image.id,
        Image.sha256,
        its_page.where(Page.found_by.is_not(None))
        | unread.where(Page.id.not_in(failing), ~_HAS_FAILED.correlate(Page)),
        exists().where(Character.image_id == Image.id) | unread,
    ).where(Image.id.in_(image_ids), IS_BOOK)
    for id_, sha256, may_be_readable, may_have_writing in session.execute(books).all():
        records = select(Job).join(Location, ITS_JOB).where(Location.sha256 == sha256)
        is_concluded = (Job.state == JobState.DONE) | (Job.reason == _UNREADABLE)
        # A locked job is being asked for again.
        records = records.where(is_concluded, Job.state.not_in(queue.OPEN))
        for job in session.scalars(records.with_for_update(skip_locked=True, of=Job)):
            if not may_be_readable:
                job.state, job.reason = JobState.FAILED, _UNREADABLE
            elif not may_have_writing:
                job.state, job.reason = JobState.DONE, NO_WRITING
            elif job.reason in (_UNREADABLE, NO_WRITING, None):
                job.state, job.reason = JobState.DONE, first_misfits(session, [id_]).get(id_)
