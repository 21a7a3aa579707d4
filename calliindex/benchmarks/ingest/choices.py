"""The parts of the benchmark. The command line imports this, so it stays light."""

from enum import StrEnum


class IngestProtocol(StrEnum):
    RATES = "rates"
    SCALE = "scale"
    AGAINST = "against"
