"""Timing the same searches in both libraries."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import pairwise
from typing import Any

from calliindex.api import Library
from calliindex.benchmarks.changes.libraries import keys_checked_afterwards, scratch_library, vacuum
from calliindex.benchmarks.changes.reading import median_ms
from calliindex.benchmarks.dictionary.fill import PAGE, fill, page_text
from calliindex.benchmarks.report import Cell, Report, Table
from calliindex.benchmarks.scratch import require_empty_database, run_command
from calliindex.errors import UsageError
from calliindex.services.catalogue.gallery import PAGE_SIZE
from calliindex.services.context import open_context
from calliindex.vocabulary import STYLES

_CALLS_A_COMMAND = 3
_NOTE = (
    f"The text is made up of pairs of characters, as common as in classical Chinese, {PAGE} "
    "characters a page. A tenth is transcribed, and three readings in ten are doubtful. The large "
    "library begins with the small one's text. Times are medians of wall time."
)


def benchmark_dictionary(
    characters: int, small: int, rounds: int, database_url: str | None = None
) -> Report:
    if characters <= small:
        raise UsageError("Give --characters a larger number than --small.")
    if database_url:
        require_empty_database(database_url)
    with ExitStack() as stack:
        contexts = {}
        for size in (small, characters):
            settings = stack.enter_context(scratch_library(database_url))
            contexts[size] = context = stack.enter_context(open_context(settings))
            with keys_checked_afterwards(context.database):
                fill(context, size)
            vacuum(context.database)
        rows = []
        for name, text, filters in _searches(small):
            row: dict[str, Cell] = {"search": name}
            options = [f"--{key}={value}" for key, value in filters.items()]
            words = ["query", "character", text, f"--top={PAGE_SIZE}", *options]
            calls, commands = [], []
            for size, context in contexts.items():
                call = partial(Library(context).characters, text, top=PAGE_SIZE, **filters)
                row[f"hits at {size:,}"] = len(call())
                calls.append(median_ms(call, rounds * _CALLS_A_COMMAND))
                commands.append(median_ms(partial(run_command, context.settings, words), rounds))
                row[f"Python ms at {size:,}"] = calls[-1]
            row |= {"ratio": calls[1] / calls[0], "command's ratio": commands[1] / commands[0]}
            rows.append(row)
    return Report("dictionary", [Table("A first page of hits", rows)], notes=[_NOTE])


def _searches(small: int) -> Iterator[tuple[str, str, dict[str, Any]]]:
    text = "".join(map(page_text, range(1, small // PAGE + 1)))
    ((commonest, _),) = Counter(text).most_common(1)
    ((pair, _),) = Counter(pairwise(text)).most_common(1)
    yield "the commonest character", commonest, {}
    yield (
        "the same, by one writer in one style",
        commonest,
        {"writer": "Writer 2", "style": STYLES[0]},
    )
    yield "the same, in one work", commonest, {"work": "Work 1"}
    yield "the commonest pair", "".join(pair), {}
    for length in (2, 3, 5, 7):
        yield f"{length} characters of the text", text[PAGE // 2 :][:length], {}
