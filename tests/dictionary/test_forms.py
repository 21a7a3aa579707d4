import pytest
from hypothesis import given
from hypothesis import strategies as st

from calliindex.text.variants import fold, is_traditional

HAN = st.characters(min_codepoint=0x3400, max_codepoint=0x9FFF)


@pytest.mark.parametrize(
    "forms",
    [
        "國国",
        "龍龙竜",
        "樂乐楽",
        "德徳",
        "裏裡里",
        "著着",
        "妝妆粧",
        "鍾锺钟",
        "高髙",
        "研硏",
        "舉举挙擧",
    ],
)
def test_the_forms_of_a_character_share_a_key(forms):
    assert len(set(fold(forms))) == 1


@pytest.mark.parametrize("pair", ["芸藝", "欠缺", "予豫", "弁辨", "缶罐", "么幺"])
def test_a_regional_form_that_is_a_chinese_character_stays_itself(pair):
    assert len(set(fold(pair))) == 2


@given(st.text(HAN | st.sampled_from("薴苧挙粧暱𠮷a%\0"), max_size=40))
def test_folding_goes_letter_by_letter_and_once_is_enough(text):
    assert list(fold(text)) == [fold(letter) for letter in text]
    assert fold(fold(text)) == fold(text)


def test_folding_to_another_form_does_not_make_a_form_traditional():
    assert [is_traditional(one) for one in "後后國国锺"] == [True, True, True, False, False]
