import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from calliindex.containers import Character, Direction, Line, Region, Segmentation, around, box_text
from calliindex.services.annotations.page_rows import PageRows
from calliindex.services.pipeline.continuity import reconciled
from calliindex.store import models
from calliindex.vocabulary import Role

PAPER = np.full((200, 200), 255, np.uint8)
COLUMNS = [(x, y, 40, 40) for x in (150, 100) for y in (0, 50, 100)]
SMALL = [(x + 10, y + 10, 20, 20) for x, y, *_ in COLUMNS]
ASIDE = (0, 0, 20, 20)


def stored(boxes):
    characters = [
        models.Character(found_box=box_text(box), found_position=place, found_role=Role.MAIN)
        for place, box in enumerate(boxes)
    ]
    return PageRows(models.Page(is_cut=True), characters=characters)


def cut(**boxes):
    regions = [
        Region(Role[role], around(own), lines=[Line(list(map(Character, own)))])
        for role, own in boxes.items()
        if own
    ]
    return Segmentation(200, 200, True, regions)


@settings(max_examples=30)
@given(st.lists(st.sampled_from([*SMALL, ASIDE]), unique=True))
def test_each_transcribed_character_keeps_one_box(boxes):
    found = cut(MAIN=boxes)
    kept = [one.box for one in reconciled(found, stored(COLUMNS), PAPER, True).having(Role.MAIN)]
    assert kept == (boxes if boxes == SMALL else COLUMNS)
    assert reconciled(found, stored(COLUMNS), PAPER, has_text=False) is found


def test_tighter_boxes_are_taken_only_in_the_transcribed_order():
    found = cut(MAIN=SMALL)
    assert reconciled(found, stored(COLUMNS), PAPER, has_text=True) is found
    kept = reconciled(cut(MAIN=SMALL[::-1]), stored(COLUMNS), PAPER, has_text=True)
    assert [one.box for one in kept.characters] == COLUMNS


def test_kept_text_has_its_lines_and_the_new_regions_that_lie_apart_from_it():
    found = cut(MAIN=SMALL[:3], COLOPHON=SMALL[3:], CAPTION=[ASIDE])
    main, caption = reconciled(found, stored(COLUMNS), PAPER, has_text=True).regions
    assert [len(line.characters) for line in main.lines] == [3, 3]
    assert (main.direction, caption.role) == (Direction.COLUMNS, Role.CAPTION)

    rows = [(x, y, 40, 40) for y in (50, 100) for x in (0, 50, 100, 150)]
    (main,) = reconciled(cut(), stored(rows), PAPER, has_text=True).regions
    assert ([len(line.characters) for line in main.lines], main.direction) == ([4, 4], "rows")
