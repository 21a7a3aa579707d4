"""Layouts of made-up boxes. Each test writes its text in reading order."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calliindex.containers import Direction
from calliindex.imaging.layout.analysis import Analysis, Marks, analyse
from calliindex.vocabulary import STYLES, Role


class Sheet:
    """Characters placed by their centres, in units of an ordinary character."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.cells, self.styles, self.printed, self.weights = [], [], [], []

    def put(self, x, y, width=1.0, height=None, style="standard", printed=0.0, weight=0.07):
        self.cells.append((x, y, width, height or width))
        self.styles.append(0.02 + 0.9 * (np.array(STYLES) == style))
        self.printed.append(printed)
        self.weights.append(weight)
        return len(self.cells) - 1

    def line(self, count, x, y, step, size=1.0, **looks):
        shakes = self.rng.uniform(-0.04, 0.04, (count, 4)) * size
        return [
            self.put(x + i * step[0] + a, y + i * step[1] + b, size + c, size + d, **looks)
            for i, (a, b, c, d) in enumerate(shakes)
        ]

    def column(self, count, x, y=0.0, size=1.0, pitch=1.2, **looks):
        return self.line(count, x, y, (0, pitch * size), size, **looks)

    def row(self, count, x, y, size=1.0, **looks):
        return self.line(count, x, y, (1.2 * size, 0), size, **looks)

    def grid(self, columns, depth, x=0.0, y=0.0, size=1.0, spacing=1.3, **more):
        return [self.column(depth, x - i * spacing * size, y, size, **more) for i in range(columns)]

    def cursive(self, columns, depth, spread=0.25):
        lines = []
        for number in range(columns):
            y, phase, line = self.rng.uniform(0, 0.5), self.rng.uniform(0, 7), []
            for _ in range(depth):
                size = np.exp(np.clip(self.rng.normal(0, spread), -0.55, 0.55))
                width, height = self.rng.permutation([size, size * self.rng.uniform(0.65, 1)])
                x = -1.6 * number + 0.25 * math.sin(phase + y / 3) + self.rng.uniform(-0.12, 0.12)
                line.append(self.put(x, y + height / 2, width, height, "cursive"))
                y += height + self.rng.uniform(0.05, 0.3)
            lines.append(line)
        return lines

    def pen(self, rows, count, x=0.0, weight=0.065):
        lines = []
        for number in range(rows):
            at, line = x + self.rng.uniform(0, 1), []
            for _ in range(count):
                width, height = self.rng.uniform(0.6, 1.15, 2)
                y = 1.9 * number + self.rng.uniform(-0.1, 0.1)
                line.append(self.put(at + width / 2, y, width, height, "cursive", weight=weight))
                at += width + self.rng.uniform(0.05, 0.4)
            lines.append(line)
        return lines

    def read(self, turn=0.0, unit=60, margin=1.0, shuffle=0) -> Analysis:
        """Analyse the sheet as scanned `turn` degrees anticlockwise, with its boxes shuffled."""
        cells = np.array(self.cells)
        cos, sin = math.cos(math.radians(turn)), math.sin(math.radians(turn))
        centres = cells[:, :2] @ [[cos, -sin], [sin, cos]]
        sides = np.sqrt(cells[:, 2:] ** 2 @ [[cos**2, sin**2], [sin**2, cos**2]])
        corners = centres - sides / 2
        boxes = np.rint(np.hstack([corners - corners.min(0) + margin, sides]) * unit).astype(int)
        width, height = (boxes[:, :2] + boxes[:, 2:]).max(0) + round(margin * unit)
        order = np.random.default_rng(shuffle).permutation(len(cells))
        given = boxes, self.styles, self.printed, np.less(self.weights, 0.048), self.weights
        found = analyse(Marks(*(np.array(values)[order] for values in given)), width, height)
        for block in found.blocks:
            block.lines[:] = [order[line].tolist() for line in block.lines]
        return found


def having(found, role):
    return [block.lines for block in found.blocks if block.role == role]


def text(found):
    return [line for lines in having(found, Role.MAIN) for line in lines]


def marks_of(found, role):
    return sorted(mark for lines in having(found, role) for line in lines for mark in line)


def test_no_marks_give_no_blocks():
    empty = Marks(np.zeros((0, 4), int), np.zeros((0, 5)), *np.zeros((3, 0)))
    assert analyse(empty, 100, 100) == Analysis([], 0.0)


@pytest.mark.parametrize(("columns", "depth"), [(1, 1), (1, 2), (1, 9), (2, 2), (9, 2), (30, 20)])
def test_a_grid_is_read_in_columns_from_the_right(columns, depth):
    sheet = Sheet()
    lines = sheet.grid(columns, depth)
    found = sheet.read()
    assert [(block.role, block.direction, block.lines) for block in found.blocks] == [
        (Role.MAIN, Direction.COLUMNS, lines)
    ]
    assert found.skew == 0


def test_a_grid_with_close_rows_and_wide_even_gaps_is_still_columns():
    sheet = Sheet()
    lines = sheet.grid(6, 6, spacing=1.05, pitch=2.2, style="clerical", weight=0.04)
    assert having(sheet.read(), Role.MAIN) == [lines]


@pytest.mark.parametrize("turn", [-20, -4, 12, 20])
def test_skew_is_the_turn_that_undoes_it(turn):
    sheet = Sheet()
    lines = sheet.grid(4, 6)
    found = sheet.read(turn)
    assert text(found) == lines
    assert found.skew == pytest.approx(-turn, abs=1)


def test_a_slight_or_doubtful_skew_is_none():
    sheet = Sheet()
    sheet.grid(8, 12)
    assert sheet.read(1.2).skew == 0
    sheet = Sheet()
    sheet.column(2, 0)
    assert sheet.read(9).skew == 0


def test_registers_are_read_one_after_another():
    sheet = Sheet()
    registers = [sheet.grid(5, 4), sheet.grid(5, 4, y=6), sheet.grid(4, 6, x=-0.6, y=12.4)]
    assert having(sheet.read(), Role.MAIN) == registers


def test_an_empty_row_of_cells_is_no_register():
    sheet = Sheet()
    upper, lower = sheet.grid(5, 3), sheet.grid(5, 7, y=4.8)
    assert text(sheet.read()) == [a + b for a, b in zip(upper, lower, strict=True)]


def test_a_pause_in_every_column_is_no_register():
    sheet = Sheet()
    upper, lower = sheet.grid(5, 4), sheet.grid(5, 4, y=5.2)
    assert text(sheet.read()) == [a + b for a, b in zip(upper, lower, strict=True)]


def test_a_raised_heading_is_no_register():
    sheet = Sheet()
    lines = sheet.grid(6, 8)
    for number in (1, 4):
        lines[number][:0] = sheet.column(2, -1.3 * number, -3.4)
    assert having(sheet.read(), Role.MAIN) == [lines]


def test_facing_pages_come_right_first_each_with_its_registers():
    sheet = Sheet()
    panels = [sheet.grid(3, 4, x, y) for x in (0, -5.5) for y in (0, 6.5)]
    assert having(sheet.read(), Role.MAIN) == panels


@pytest.mark.parametrize("x", [1.3, -5.2])
def test_half_characters_at_the_edge_are_dropped(x):
    sheet = Sheet()
    lines = sheet.grid(4, 5)
    for i in range(5):
        sheet.put(x, 1.2 * i, 0.5, 1)
    assert [block.lines for block in sheet.read(margin=0).blocks] == [lines]


def test_a_tight_crop_keeps_its_edge_columns():
    sheet = Sheet()
    lines = [[sheet.put(-1.0 * x, 1.2 * y, 0.6, 1, "seal") for y in range(5)] for x in range(4)]
    assert text(sheet.read(margin=0)) == lines


@pytest.mark.parametrize(
    ("count", "looks", "direction"),
    [
        (2, {}, Direction.LEFTWARDS),
        (4, {"style": "seal", "weight": 0.03}, Direction.LEFTWARDS),
        (4, {"weight": 0.03}, Direction.ROWS),
        (4, {"printed": 0.9}, Direction.ROWS),
        (25, {}, Direction.ROWS),
    ],
)
def test_one_row_runs_leftwards_only_on_a_plaque(count, looks, direction):
    sheet = Sheet()
    row = sheet.row(count, 0, 0, **looks)
    (block,) = sheet.read().blocks
    assert block.direction == direction
    assert block.lines == [row if direction == Direction.ROWS else row[::-1]]


def test_a_plaque_keeps_its_inscriptions_apart():
    sheet = Sheet()
    row = sheet.row(4, 0, 0)
    date, name = sheet.column(6, 4.6, -0.5, 0.17), sheet.column(4, -1, -0.2, 0.17)
    found = sheet.read()
    assert text(found) == [row[::-1]]
    assert having(found, Role.COLOPHON) == [[date], [name]]


@pytest.mark.parametrize(("rows", "turn"), [(2, 0), (8, 0), (8, -15)])
def test_pen_writing_is_read_in_rows(rows, turn):
    sheet = Sheet()
    lines = sheet.pen(rows, 18)
    found = sheet.read(turn)
    assert [(block.direction, block.lines) for block in found.blocks] == [(Direction.ROWS, lines)]


def test_facing_pages_in_rows_come_left_first():
    sheet = Sheet()
    pages = [sheet.pen(6, 12), sheet.pen(6, 12, x=20)]
    assert having(sheet.read(), Role.MAIN) == pages


@pytest.mark.parametrize(("size", "offset"), [(0.48, 0.26), (0.66, 0.38)])
def test_notes_stand_in_double_columns_inside_a_line(size, offset):
    sheet = Sheet()
    lines = [sheet.column(2, 0), *sheet.grid(2, 7, -1.5, spacing=1.5), sheet.column(3, -4.5, 3.6)]
    lines[0] += sheet.column(2, 0, 6)
    notes = [
        [sheet.column(4, x + offset, y, size), sheet.column(3, x - offset, y, size)]
        for x, y in ((0, 2.3), (-4.5, 0))
    ]
    found = sheet.read()
    assert text(found) == lines
    assert having(found, Role.NOTE) == notes


def test_a_commentary_may_outweigh_its_text():
    sheet = Sheet()
    lines = sheet.grid(8, 4, spacing=1.4)
    notes = [sheet.grid(2, 22, 0.3 - 1.4 * i, 4.6, 0.52, 1.15) for i in range(8)]
    found = sheet.read()
    assert (text(found), having(found, Role.NOTE)) == (lines, notes)


def test_small_and_flat_characters_stay_in_their_line():
    sheet = Sheet()
    lines = sheet.grid(3, 7)
    for mark, sides in ((2, (0.35, 0.35)), (7, (0.45, 0.5)), (10, (1, 0.15)), (20, (0.5, 0.5))):
        sheet.cells[mark] = (*sheet.cells[mark][:2], *sides)
    lines.append([sheet.put(-3.9, 0, 0.65)])
    assert text(sheet.read()) == lines


@pytest.mark.parametrize("seed", range(5))
def test_wild_cursive_keeps_its_small_characters(seed):
    sheet = Sheet(seed)
    lines = sheet.cursive(8, 12, spread=0.35)
    assert text(sheet.read()) == lines


def test_a_character_boxed_in_two_halves_counts_once():
    sheet = Sheet()
    lines = sheet.grid(3, 5)
    sheet.cells[7] = (-1.5, 2.4, 0.55, 1)
    sheet.put(-1.0, 2.4, 0.4, 0.8)
    assert text(sheet.read()) == lines


@pytest.mark.parametrize(("size", "style"), [(0.35, "seal"), (0.65, "seal"), (1, "standard")])
def test_a_colophon_is_smaller_or_in_another_script(size, style):
    sheet = Sheet()
    lines = sheet.grid(5, 8, style="seal")
    colophon = sheet.grid(3, 8, -6.6, size=size, style=style)
    found = sheet.read()
    assert (text(found), having(found, Role.COLOPHON)) == (lines, [colophon])


def test_neighbouring_scripts_and_alternating_ones_are_one_text():
    sheet = Sheet()
    lines = sheet.grid(4, 8, style="cursive") + sheet.grid(2, 8, -5.2, style="semi-cursive")
    assert text(sheet.read()) == lines
    sheet = Sheet()
    lines = [sheet.column(8, -1.3 * i, style=("standard", "cursive")[i % 2]) for i in range(6)]
    assert text(sheet.read()) == lines


def test_a_signature_under_the_last_line_is_a_colophon():
    for columns in (1, 2):
        sheet = Sheet()
        lines = [*sheet.grid(3, 7), sheet.column(2, -3.9)]
        signature = sheet.grid(columns, 6, -4.15 + 0.25 * columns, 2.3, 0.4)
        found = sheet.read()
        assert (text(found), having(found, Role.COLOPHON)) == (lines, [signature])


def test_a_scroll_s_work_is_its_large_writing():
    sheet = Sheet()
    frontispiece = sheet.line(4, 18, 3.5, (-4.6, 0), 4)
    work = sheet.grid(6, 7)
    colophons = [sheet.grid(25, 16, x, size=0.42) for x in (-9, -25)]
    found = sheet.read()
    assert having(found, Role.MAIN) == [[frontispiece], work]
    assert having(found, Role.COLOPHON) == colophons


def test_a_large_title_does_not_demote_a_page():
    sheet = Sheet()
    title = sheet.line(3, -1, -4, (-5, 0), 4.5)
    lines = sheet.grid(9, 6)
    assert having(sheet.read(), Role.MAIN) == [[title], lines]
    sheet = Sheet()
    lines = [sheet.column(10, 2.2, size=2), *sheet.grid(8, 20)]
    assert text(sheet.read()) == lines


def test_a_copybooks_few_models_outrank_the_print_that_explains_them():
    sheet = Sheet()
    models = sheet.grid(2, 3, x=30, y=22, size=9)
    printed = [mark for row in range(10) for mark in sheet.row(30, 0, 1.6 * row, printed=0.7)]
    found = sheet.read(unit=20)
    assert (text(found), marks_of(found, Role.CAPTION)) == (models, printed)


def test_glosses_headers_watermarks_and_strays_are_captions():
    sheet = Sheet()
    lines = sheet.grid(4, 5, spacing=1.6, pitch=1.6)
    captions = [sheet.put(x, y + 0.8, 0.3) for x, y, _, _ in list(sheet.cells)]
    captions += sheet.row(8, -4, -2, 0.4) + sheet.row(6, -2, 9, 0.2)
    captions += sheet.column(20, 1.5, 0, 0.15, weight=0.16)
    captions += [sheet.put(-2.4, 11, 0.3), sheet.put(-14, 3)]
    found = sheet.read()
    assert (text(found), marks_of(found, Role.CAPTION)) == (lines, captions)


def test_type_is_a_caption_beside_brushwork_but_the_text_of_a_book():
    sheet = Sheet()
    lines, label = sheet.grid(4, 6), sheet.column(6, 1.5, size=0.9, printed=0.9)
    found = sheet.read()
    assert (text(found), having(found, Role.CAPTION)) == (lines, [[label]])
    sheet = Sheet()
    lines = [sheet.column(9, -1.3 * i, printed=(0.9, 0.1, 0.4)[i % 3]) for i in range(7)]
    assert text(sheet.read()) == lines


quickly = settings(max_examples=40, deadline=None, derandomize=True)


@quickly
@given(
    seed=st.integers(0, 999),
    hand=st.sampled_from(["grid", "cursive", "pen"]),
    turn=st.floats(-20, 20),
    unit=st.integers(25, 900),
    margin=st.floats(0.3, 40),
)
def test_order_survives_shuffling_scale_shift_and_skew(seed, hand, turn, unit, margin):
    sheet = Sheet(seed)
    lines = getattr(sheet, hand)(6, 12)
    assert text(sheet.read(turn, unit, margin, shuffle=seed)) == lines


_boxes = st.tuples(*[st.integers(0, 300)] * 2, *[st.integers(0, 90)] * 2)


@quickly
@given(boxes=st.lists(_boxes, min_size=1, max_size=60), seed=st.integers(0, 99))
def test_any_boxes_give_main_text_first_and_no_mark_twice(boxes, seed):
    rng, count = np.random.default_rng(seed), len(boxes)
    looks = rng.dirichlet([0.3] * 5, count), *rng.random((2, count)), rng.uniform(0, 0.2, count)
    blocks = analyse(Marks(np.array(boxes), *looks), 390, 390).blocks
    marks = [mark for block in blocks for line in block.lines for mark in line]
    assert len(marks) == len(set(marks))
    assert set(marks) <= set(range(count))
    assert all(block.lines and all(block.lines) for block in blocks)
    is_main = [block.role == Role.MAIN for block in blocks]
    assert is_main[0]
    assert is_main == sorted(is_main, reverse=True)
