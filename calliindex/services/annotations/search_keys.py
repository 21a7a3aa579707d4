"""What the dictionary finds each character by."""

from collections.abc import Sequence

from calliindex.services.annotations.page_rows import PageRows
from calliindex.store.models import Label
from calliindex.store.models.pages import END_OF_PAGE, TRANSCRIBED
from calliindex.text.variants import fold


def set_search_keys(pages: Sequence[PageRows], labels: Sequence[Label]) -> None:
    """Once their texts and readings are settled. A person's text hides the reading."""
    works = {label.image_id: label.work_id for label in labels}
    for rows in pages:
        following: dict[str, str | None] = {}
        for one in sorted(rows.characters, key=lambda one: -one.position):
            form = (one.text or one.reading) if one.is_present else None
            doubt = TRANSCRIBED if one.text else 1 - (one.reading_confidence or 0.0)
            one.assign(
                search_key=form and fold(form),
                next_key=following.get(one.role, END_OF_PAGE) if form else None,
                doubt=doubt if form else None,
                work_id=works.get(one.image_id),
            )
            if one.is_present:
                following[one.role] = one.search_key
