"""The speed of ingestion, and of a library at many times the usual size."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import SecretStr

from calliindex.benchmarks import distorted
from calliindex.benchmarks.dataset import Sample, load_styled
from calliindex.benchmarks.ingest import against, rates, scale
from calliindex.benchmarks.ingest.choices import IngestProtocol
from calliindex.benchmarks.ingest.rates import Servers
from calliindex.benchmarks.report import Report, Table
from calliindex.benchmarks.style.splits import in_store_order
from calliindex.errors import UsageError
from calliindex.threads import limit_threads


@dataclass(frozen=True)
class Comparison:
    """The options of the `against` protocol."""

    checkout: Path
    pages: Path | None
    page_count: int
    rounds: int


def benchmark_ingest(
    source: Path,
    characters: int,
    rate_images: int,
    protocols: Sequence[IngestProtocol] = (),
    database_url: str | None = None,
    broker_url: str | None = None,
    keep: Path | None = None,
    announce: Callable[[Table], None] = lambda _: None,
    comparison: Comparison | None = None,
) -> Report:
    """`announce` is given each table as soon as it is known, since a run can take an hour."""
    protocols = protocols or [
        one for one in IngestProtocol if comparison or one != IngestProtocol.AGAINST
    ]
    if (IngestProtocol.AGAINST in protocols) != bool(comparison):
        raise UsageError("Give --against with the against protocol, or neither.")
    if keep and keep.exists() and any(keep.iterdir()):
        raise UsageError(f"{keep} is not empty; give --keep a new folder.")
    if keep and IngestProtocol.SCALE not in protocols:
        raise UsageError("Only the scale protocol has a library to keep; leave out --keep.")
    servers = _empty_servers(database_url, broker_url)
    samples = load_styled(source)
    limit_threads()
    notes, tables = [distorted.NOTE] if set(protocols) != {IngestProtocol.AGAINST} else [], []

    def measure() -> Iterator[Table]:
        if comparison:
            notes.append(against.NOTE)
            yield _compare(in_store_order(samples)[:rate_images], comparison)
        if IngestProtocol.RATES in protocols:
            notes.append(rates.NOTE)
            if not servers:
                notes.append("Celery was not measured; give --database-url and --broker-url.")
            yield rates.measure_rates(samples, rate_images, servers)
        if IngestProtocol.SCALE in protocols:
            notes.extend(scale.NOTES)
            yield from scale.measure_scale(samples, characters, keep and keep.absolute())

    for table in measure():
        announce(table)
        tables.append(table)
    return Report("ingest", tables, notes=notes)


def _compare(crops: Sequence[Sample], comparison: Comparison) -> Table:
    inputs = {"crops": crops}
    if comparison.pages:
        inputs["pages"] = in_store_order(load_styled(comparison.pages))[: comparison.page_count]
    other = against.Checkout(comparison.checkout.resolve())
    other.require_imported()
    return against.measure_against(other, inputs, comparison.rounds)


def _empty_servers(database_url: str | None, broker_url: str | None) -> Servers | None:
    if not (database_url or broker_url):
        return None
    if not (database_url and broker_url):
        raise UsageError("Give both --database-url and --broker-url, or neither.")
    servers = Servers(SecretStr(database_url), SecretStr(broker_url))
    servers.require_empty()
    return servers
