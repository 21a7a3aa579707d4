"""What `benchmark writer` can be asked for. Importing this loads nothing heavy."""

from enum import StrEnum


class WriterProtocol(StrEnum):
    """A way to divide samples into an enrolment and questions."""

    LEAVE_ONE_OUT = "leave-one-out"
    SAMPLES = "samples"
    WRITERS = "writers"
    OPEN_SET = "open-set"
    OTHER_CHARACTERS = "other-characters"
    CALLIGRAPHERS = "calligraphers"
    PEN_PAGES = "pen-pages"
    MEDIA = "media"
    SPEED = "speed"
