"""The limits that readers apply to a file's headers before they decode any pixels."""

from dataclasses import dataclass

from calliindex.errors import BadInputError


@dataclass(frozen=True)
class Limits:
    megapixels: int
    pages: int

    def check_size(self, width: int, height: int) -> None:
        if width * height > self.megapixels * 10**6:
            raise BadInputError(
                f"the image is larger than {self.megapixels} megapixels; "
                "raise CALLIINDEX_MAX_MEGAPIXELS to accept it"
            )

    def check_pages(self, count: int) -> None:
        if count > self.pages:
            raise BadInputError(
                f"the file has more than {self.pages} pages; "
                "raise CALLIINDEX_MAX_PAGES to accept it"
            )
