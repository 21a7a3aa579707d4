"""The forms of one character: simplified, traditional and variant."""

import unicodedata
from functools import cache, lru_cache

import opencc

_FIRST_COMMON, _FIRST_RARE = b"\xa4\x40", b"\xc9\x40"  # In Big5.
_MOST_FORMS = 2**15
_REGIONAL = ("jp2t", "t2jp", "tw2t", "hk2t", "s2t")
_PAIRS = """
    着著 簷檐 痺痹 锺鍾 馀餘 钜鉅 迳逕 谘諮 暱昵 擧舉 聡聰 鄕鄉 澁澀 鬭鬥 隣鄰 舗鋪 氷冰 兎兔 呉吳
    戸戶 舎舍 姉姊 倶俱 値值 汚污 呪咒 繋繫 塡填 焔焰 皐皋 靑青 淸清 眞真 敎教 卽即 旣既 吿告 尙尚
    説說 髙高 㑹會 扵於 逰遊 畧略 蹔暫 亰京 丗世 卋世 𠮷吉 隂陰 峩峨 嵗歲 賔賓 冝宜 㫖旨 尓爾 尒爾
    圎圓 刄刃 凢凡 乆久 舘館 窻窗 窓窗 牕窗 鴈雁 効效 緫總 廼乃 迺乃 恠怪 徃往 亾亡 皃貌 冩寫 寳寶
    寜寧 邉邊 恊協 觧解 䨇雙 靣面 囬回 囘回 冨富 冐冒 曺曹 脩修 榦幹 菴庵 牋箋 甞嘗 蹟跡
"""
_USUAL = {pair[0]: pair[1] for pair in _PAIRS.split()}
"""Forms that OpenCC's tables leave apart, each with its usual one. The list is model-compiled."""


def fold(text: str) -> str:
    """A key that every form of a text shares. It is for comparing, and is never shown.

    Libraries store these keys, so a change to them needs a migration.
    """
    return "".join(map(_folded, unicodedata.normalize("NFC", text)))


fold_form = lru_cache(_MOST_FORMS)(fold)
"""For the network's own forms, which recur on every page."""


@cache
def _folded(letter: str) -> str:
    """Letter by letter, so that a character folds alike in any phrase."""
    if (category := unicodedata.category(letter)) != "Lo":
        return "" if category == "Mn" else letter
    # Japanese writes 藝 as 芸 and 缺 as 欠, but in Chinese those are characters of their own.
    if _is_standard(simple := _simplest(letter)):
        return simple
    others = (_simplest(str(_converter(table).convert(simple))) for table in _REGIONAL)
    return next(filter(_is_standard, others), simple)


def _simplest(letter: str) -> str:
    seen = set()
    while letter not in seen:
        seen.add(letter)
        letter = _simplified(_USUAL.get(letter, letter))
    return letter


def _simplified(letter: str) -> str:
    return str(_converter("t2s").convert(letter))


def _is_standard(letter: str) -> bool:
    return bool(letter.encode("gb2312", "ignore")) or _is_common_in_big5(letter)


def _is_common_in_big5(letter: str) -> bool:
    return _FIRST_COMMON <= letter.encode("big5", "ignore") < _FIRST_RARE


def traditional(text: str) -> str:
    """By its words: 皇后 stays, and 以后 becomes 以後. The length is kept."""
    converted = str(_converter("s2t").convert(text))
    return converted if len(converted) == len(text) else text


@lru_cache(_MOST_FORMS)
def is_traditional(form: str) -> bool:
    """Whether it may stand in a traditional text, as both 後 and 后 may and 国 may not."""
    return _is_common_in_big5(form) or _simplified(form) != form or traditional(form) == form


@cache
def _converter(configuration: str) -> opencc.OpenCC:
    return opencc.OpenCC(configuration)
