"""A label sheet, matched against the files of a source."""

import posixpath
import unicodedata
from collections.abc import Callable, Iterator

from calliindex.errors import BadInputError
from calliindex.sources.base import Labels
from calliindex.sources.table import Row
from calliindex.vocabulary import StyleNames


def path_key(path: str) -> str:
    """The same for every way of typing one relative path."""
    return posixpath.normpath(unicodedata.normalize("NFC", path).replace("\\", "/"))


class Sheet:
    def __init__(self, name: str, rows: list[Row], styles: StyleNames) -> None:
        self.name = name
        self._styles = styles
        self._rows: dict[str, list[Row]] = {}
        for row in rows:
            self._rows.setdefault(path_key(row.cells.get("path", "")), []).append(row)
        self._key_in_any_case = {key.casefold(): key for key in self._rows}
        self._matched: dict[str, str] = {}

    def labels(
        self, path: str, is_a_file: Callable[[str], bool] = lambda _: False
    ) -> Labels | None:
        """What the sheet says of a file. Raises `BadInputError` where that is unclear.

        A row in another letter case counts, unless it is the exact name of some other file.
        """
        typed = path_key(path)
        key = typed if typed in self._rows else self._key_in_any_case.get(typed.casefold())
        if key is None or (key != typed and is_a_file(key)):
            return None
        if (other := self._matched.setdefault(key, typed)) != typed:
            number = self._rows[key][0].number
            raise BadInputError(f"{self.name} row {number} fits both this file and {other}")
        said: dict[str, tuple[str, int]] = {}
        for row in self._rows[key]:
            for column, value in self._read(row).items():
                earlier, number = said.setdefault(column, (value, row.number))
                if earlier != value:
                    raise BadInputError(
                        f"{self.name} rows {number} and {row.number} disagree on its {column}: "
                        f'"{earlier}" or "{value}"'
                    )
        cells = {column: value for column, (value, _) in said.items()}
        return Labels(
            style=cells.pop("style", None),
            writer=cells.pop("writer", None),
            character=cells.pop("character", None),
            work=cells.pop("work", None),
            fields=cells,
            blank=[column for column in self._rows[key][0].blank if column not in said],
        )

    def unmatched(self) -> Iterator[str]:
        """A message for each row that no file has matched."""
        for key, rows in self._rows.items():
            if key not in self._matched:
                for row in rows:
                    path = row.cells.get("path")
                    cause = f'no file is named "{path}"' if path else "it has no path"
                    yield f"row {row.number}: {cause}"

    def _read(self, row: Row) -> dict[str, str]:
        if row.fault:
            raise BadInputError(f"{self.name} row {row.number}: {row.fault}")
        cells = {column: value for column, value in row.cells.items() if column != "path"}
        if name := cells.get("style"):
            style = self._styles.find(name)
            if style is None:
                raise BadInputError(f"{self.name} row {row.number}: {self._styles.unknown(name)}")
            cells["style"] = style
        return cells
