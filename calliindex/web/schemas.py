"""The JSON API's answers, where they add to a service's own."""

from dataclasses import dataclass

from calliindex.services.admin.jobs import JobRecord
from calliindex.services.annotations.corrections import Change
from calliindex.services.annotations.edits import Edit
from calliindex.services.catalogue.operations import Delivered
from calliindex.services.catalogue.sums import Part
from calliindex.services.queries.hands import HandRegion
from calliindex.services.queries.recogniser import StyleAnswer
from calliindex.services.queries.similar import Hit
from calliindex.writer.answers import Identification


@dataclass(frozen=True)
class Problem:
    error: str


@dataclass(frozen=True)
class Health:
    status: str


@dataclass(frozen=True)
class JobList:
    jobs: list[JobRecord]


@dataclass(frozen=True)
class HitList:
    hits: list[Hit]
    waiting: int
    """The library's pages that could not be searched yet."""


@dataclass(frozen=True, kw_only=True)
class StyleResult(StyleAnswer):
    path: str
    reason: str | None


@dataclass(frozen=True)
class WriterResult(Identification):
    case: str | None


@dataclass(frozen=True)
class SourceList:
    sources: list[Delivered]


@dataclass(frozen=True)
class PartList:
    parts: list[Part]
    seen: int
    """Give it with an edit, so as not to override what somebody has said since."""


@dataclass(frozen=True)
class ChangeList:
    changes: list[Change]


@dataclass(frozen=True)
class RegionList:
    regions: list[HandRegion]


@dataclass(frozen=True)
class EditList:
    edits: list[Edit]
