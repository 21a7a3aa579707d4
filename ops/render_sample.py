"""Render the sample's pages into calliindex/sample. CREDITS.md there lists the fonts and texts.

Usage: python ops/render_sample.py FONT_FOLDER...
"""

import csv
import sys
import zlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from render_characters import OPEN_SEAL, SAMPLE

from calliindex.benchmarks.fonts import FONTS
from calliindex.benchmarks.render import Font, find_fonts, render
from calliindex.errors import CalliindexError

SEAL = OPEN_SEAL
CLERICAL, UKAI, GYOSHO, SOSHO = FONTS[1:]
TW_KAI = Font("standard", "TW-Kai-98_1.ttf", "the Debian package fonts-cns11643-kai")
WRITERS = {
    SEAL: "LXGW Seal font",
    CLERICAL: "TW-MOE-Li font",
    UKAI: "UKai font",
    TW_KAI: "TW-Kai font",
    GYOSHO: "Kouzan Gyosho font",
    SOSHO: "Kouzan Sosho font",
}
RIGHTS = "Rendered from a font, not calligraphy. See the sample's CREDITS.md."
CLERICAL_RIGHTS = "Font © Ministry of Education, Republic of China (Taiwan), CC BY-ND 3.0 TW."

INK, CINNABAR, FOXING, WORN_STONE = (30, 25, 22), (184, 48, 36), (150, 105, 55), (222, 215, 198)
CREAM, TAN, ROSE, SOOT = (233, 219, 187), (219, 194, 148), (232, 205, 184), (31, 30, 30)
BLUE_SILK, GREY_SILK = (136, 153, 152), (190, 183, 163)


@dataclass(frozen=True)
class Page:
    path: str
    font: Font
    text: str
    """Its columns, between spaces."""
    ground: tuple[int, int, int] | None
    """None leaves the characters as the font draws them, black on white."""
    work: str = ""
    date: str = ""
    """Of the text."""
    is_transcribed: bool = False
    """Whether the sheet gives its text and style. Otherwise the text is in a file of its own."""
    mount: tuple[int, int, int] | None = None
    is_ruled: bool = False
    colophon: str = ""
    stamp: str = ""
    size: int = 120
    """Of a character, in pixels."""


leaf = partial(Page, font=GYOSHO, ground=CREAM, work="王維詩冊", date="唐", mount=BLUE_SILK)
PAGES = [
    leaf(
        "collection/album/第一開.jpg",
        text="空山不見人 但聞人語響 返景入深林 復照青苔上",
        is_transcribed=True,
        stamp="清風明月",
    ),
    leaf(
        "collection/album/第二開.jpg",
        text="獨坐幽篁裏 彈琴復長嘯 深林人不知 明月來相照",
        is_transcribed=True,
    ),
    leaf("collection/album/第三開.jpg", text="人閑桂花落 夜靜春山空 月出驚山鳥 時鳴春澗中"),
    leaf(
        "collection/album/第四開.jpg",
        text="木末芙蓉花 山中發紅萼 澗戸寂無人 紛紛開且落",
        colophon="右王摩詰五言絕句四首",
        stamp="吉祥如意",
    ),
    Page(
        "collection/scroll.jpg",
        SOSHO,
        "朝辭白帝 彩雲間千 里江陵一 日還兩岸 猿聲啼不 住輕舟已 過萬重山",
        TAN,
        work="早發白帝城",
        date="唐",
        is_transcribed=True,
        mount=GREY_SILK,
        colophon="右李太白早發白帝 城一首",
        stamp="清風明月",
    ),
    Page(
        "collection/thousand-characters.jpg",
        UKAI,
        "天地玄黃宇宙 洪荒日月盈昃 辰宿列張寒來 暑往秋收冬藏",
        SOOT,
        work="千字文",
        date="南朝梁",
        is_transcribed=True,
        mount=CREAM,
        is_ruled=True,
    ),
    Page(
        "collection/humble-room.jpg",
        TW_KAI,
        "山不在高有仙 則名水不在深 有龍則靈斯是 陋室惟吾德馨",
        CREAM,
        work="陋室銘",
        date="唐",
        is_ruled=True,
    ),
    Page(
        "collection/solar-terms.jpg",
        SEAL,
        "立春雨水 驚蟄春分 清明穀雨",
        SOOT,
        work="二十四節氣",
        date="漢",
        is_transcribed=True,
        mount=GREY_SILK,
        size=150,
    ),
    # This font's licence forbids adaptations.
    Page(
        "collection/laozi.png",
        CLERICAL,
        "上善若水 水善利萬 物而不爭",
        None,
        work="道德經",
        date="先秦",
        is_transcribed=True,
        size=150,
    ),
    Page(
        "questions/night-mooring.jpg",
        GYOSHO,
        "月落烏啼霜滿天 江楓漁火對愁眠 姑蘇城外寒山寺 夜半鐘聲到客船",
        TAN,
        mount=GREY_SILK,
        colophon="右唐張繼楓橋夜泊一首",
        stamp="清風明月",
        size=110,
    ),
    Page(
        "questions/spring-dawn.jpg",
        UKAI,
        "春眠不覺曉 處處聞啼鳥 夜來風雨聲 花落知多少",
        ROSE,
        is_ruled=True,
    ),
    Page("questions/scrap.jpg", UKAI, "松下", TAN),
]


def glyph(path, character, size):
    """Its ink from 0 to 1, in the middle of a square twice its size."""
    image = Image.new("L", (2 * size, 2 * size))
    face = ImageFont.FreeTypeFont(path, size, layout_engine=ImageFont.Layout.BASIC)
    left, top, right, bottom = face.getbbox(character)
    corner = (size - (left + right) // 2, size - (top + bottom) // 2)
    ImageDraw.Draw(image).text(corner, character, fill=255, font=face)
    return np.asarray(image, np.float32) / 255


def trimmed(cover):
    x, y, width, height = cv2.boundingRect((cover > 0.5).astype(np.uint8))
    return cover[y : y + height, x : x + width]


class Canvas:
    def __init__(self, page, fonts):
        self.page, self.fonts = page, fonts
        # Each page has its own seed, so that changing one leaves the others as they are.
        self.random = np.random.default_rng(zlib.crc32(page.path.encode()))
        self.columns = page.text.split()
        self.across, self.down = page.size * 1.3, page.size * 1.12
        self.margin = page.size
        closing = max(len(page.colophon.split()), bool(page.stamp))
        self.left = self.margin + (page.size * (0.6 * closing + 0.1) if closing else 0)
        self.width = round(self.left + len(self.columns) * self.across + self.margin)
        self.height = round(len(self.columns[0]) * self.down + 2 * self.margin)
        self.pixels = np.full((self.height, self.width, 3), page.ground or 255, np.float32)

    def layer(self):
        return np.zeros((self.height, self.width), np.float32)

    def noise(self, grain, grain_down=None):
        """Unit noise, with features about so many pixels across."""
        shape = (int(self.height / (grain_down or grain)) + 2, int(self.width / grain) + 2)
        coarse = self.random.standard_normal(shape, np.float32)
        return cv2.resize(coarse, (self.width, self.height), interpolation=cv2.INTER_CUBIC)

    def paint(self, cover, colour):
        self.pixels += (np.float32(colour) - self.pixels) * cover.clip(0, 1)[..., None]

    def write(self, font, columns, size, right, across, down):
        """Columns from the right. Unless the page must stay as drawn, no two glyphs sit alike."""
        layer = self.layer()
        looseness = 0 if self.page.ground is None else 0.4 if self.page.is_ruled else 1
        for number, column in enumerate(columns):
            for row, character in enumerate(column):
                turn, growth, x, y = self.random.uniform(-1, 1, 4) * looseness
                move = cv2.getRotationMatrix2D((size, size), 3 * turn, 1 + 0.07 * growth)
                middle = right - (number + 0.5) * across, self.margin + (row + 0.5) * down
                move[:, 2] += np.round(np.add(middle, (0.04 * size * x, 0.03 * size * y))) - size
                ink = glyph(self.fonts[font], character, size)
                layer += cv2.warpAffine(ink, move, (self.width, self.height))
        return layer.clip(0, 1)

    def writing(self):
        page, right = self.page, self.width - self.margin
        main = self.write(page.font, self.columns, page.size, right, self.across, self.down)
        small = round(page.size * 0.42)
        right = self.left - 0.5 * small
        return main + self.write(
            UKAI, page.colophon.split(), small, right, 1.4 * small, 1.08 * small
        )

    def rules(self):
        layer = self.layer()
        top, bottom = self.margin - 8, self.height - self.margin + 8
        edges = [round(self.left + n * self.across) for n in range(len(self.columns) + 1)]
        for x in edges:
            cv2.line(layer, (x, top), (x, bottom), 1, 1)
        cv2.rectangle(layer, (edges[0], top), (edges[-1], bottom), 1, 2)
        return layer * (0.55 + 0.15 * self.noise(12))

    def spread(self, cover, roughness):
        """Edges that have crept along the fibres, or crumbled with the stone."""
        soft = cv2.GaussianBlur(cover, (0, 0), 1.2)
        return ((soft * (1 + roughness * self.noise(2.5)) - 0.2) * 2.5).clip(0, 1)

    def on_paper(self):
        stains = 0.05 * self.noise(260) + 0.025 * self.noise(50) + 0.06
        spots = (self.noise(9) + 0.7 * self.noise(110) - 2.6).clip(0, 0.35)
        self.paint(stains + cv2.GaussianBlur(spots, (0, 0), 1.5), FOXING)
        self.pixels += (1.6 * self.noise(2, 14) + 1.3 * self.noise(60, 3))[..., None]
        if self.page.is_ruled:
            self.paint(self.rules(), CINNABAR)
        ink = self.spread(self.writing(), 0.18)
        self.paint(0.2 * cv2.GaussianBlur(ink, (0, 0), 3), INK)
        dry = (self.noise(2, 7) + 0.8 * self.noise(45) - 1.7).clip(0, 0.55)
        self.paint(ink * (0.94 + 0.04 * self.noise(70) - dry), INK)

    def as_rubbing(self):
        mottle = 0.05 + 0.018 * self.noise(3) + 0.02 * self.noise(90)
        pits = (self.noise(3) + 0.6 * self.noise(14) + 0.5 * self.noise(120) - 2.7).clip(0, 0.8)
        crack = self.layer()
        steps = self.random.normal((7, 3), 4, (self.width // 16, 2))
        path = np.cumsum([(0, 0.7 * self.height), *steps], axis=0).astype(np.int32)
        cv2.polylines(crack, [path], False, 1, 2)
        self.paint(mottle + pits + 0.55 * self.spread(crack, 0.7), WORN_STONE)
        if self.page.is_ruled:
            self.paint(0.6 * self.rules(), WORN_STONE)
        cut = self.spread(self.writing(), 0.3)
        self.paint(cut * (0.9 + 0.05 * self.noise(4) + 0.04 * self.noise(60)), WORN_STONE)

    def press_stamp(self):
        """Four characters cut into a square, at the foot of the last column."""
        cell, rim = round(self.page.size * 0.3), 4
        side = 2 * cell + 3 * rim
        face = np.ones((side, side), np.float32)
        for place, character in enumerate(self.page.stamp):
            cut = cv2.dilate(trimmed(glyph(self.fonts[SEAL], character, 120)), np.ones((4, 4)))
            x, y = (rim + (cell + rim) * step for step in (1 - place // 2, place % 2))
            face[y : y + cell, x : x + cell] -= cv2.resize(
                cut, (cell, cell), None, 0, 0, cv2.INTER_AREA
            )
        layer = self.layer()
        x, y = round(self.margin * 0.85), self.height - self.margin - side + rim
        layer[y : y + side, x : x + side] = face
        self.paint(layer * (0.82 + 0.09 * self.noise(3) + 0.08 * self.noise(30)), CINNABAR)

    def mount_on_silk(self):
        border = round(self.margin * 0.4)
        silk = self.layer() + 1
        silk[border:-border, border:-border] = 0
        self.paint(0.35 * cv2.GaussianBlur(silk, (0, 0), 2.5), INK)
        self.paint(silk, self.page.mount)
        weave = 2 * self.noise(2, 40) + 2 * self.noise(40, 2) + 3 * self.noise(150)
        self.pixels += (silk * weave)[..., None]

    def picture(self):
        page = self.page
        if page.ground is None:
            return Image.fromarray(np.uint8(255 - np.round(255 * self.writing())))
        if page.ground == SOOT:
            self.as_rubbing()
        else:
            self.on_paper()
        if page.stamp:
            self.press_stamp()
        if page.mount:
            self.mount_on_silk()
        return Image.fromarray(np.uint8(self.pixels.clip(0, 255)))


def require_characters(page, fonts):
    for font, text in ((page.font, page.text), (UKAI, page.colophon), (SEAL, page.stamp)):
        wanted = "".join(text.split())
        if absent := set(wanted) - set(render(fonts[font], wanted)):
            raise CalliindexError(f"{font.file_name} lacks {''.join(sorted(absent))}.")


def write_sheet(folder):
    with (SAMPLE / folder / "labels.csv").open("w", encoding="utf-8", newline="") as file:
        sheet = csv.writer(file, lineterminator="\n")
        sheet.writerow(["path", "work", "writer", "style", "character", "date", "rights"])
        for page in PAGES:
            if (path := Path(page.path)).is_relative_to(folder):
                text = page.text.replace(" ", "")
                known = (page.font.style, text) if page.is_transcribed else ("", "")
                rights = f"{RIGHTS} {CLERICAL_RIGHTS}" if page.font == CLERICAL else RIGHTS
                name = path.relative_to(folder).as_posix()
                sheet.writerow([name, page.work, WRITERS[page.font], *known, page.date, rights])


def main(folders):
    fonts = find_fonts(list(WRITERS), folders)
    (SAMPLE / "texts").mkdir(exist_ok=True)
    for page in PAGES:
        require_characters(page, fonts)
        file = SAMPLE / page.path
        file.parent.mkdir(parents=True, exist_ok=True)
        Canvas(page, fonts).picture().save(file, quality=82, optimize=True)
        if not page.is_transcribed:
            lines = "".join(f"{column}\n" for column in page.text.split())
            (SAMPLE / "texts" / f"{file.stem}.txt").write_text(lines, encoding="utf-8")
    write_sheet("collection")


if __name__ == "__main__":
    try:
        main([Path(argument) for argument in sys.argv[1:]])
    except CalliindexError as error:
        sys.exit(str(error))
