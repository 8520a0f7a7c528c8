import pytest

from tracefield.core.terms import TERM_BYTES, terms_of


@pytest.mark.parametrize(
    ("text", "same_as"),
    [
        ("Running DOGS", "run dog"),
        ("snake_case, x-1!", "snake case x 1"),
        ("Straße", "STRASSE"),
        ("cafe\u0301 dogs", "café dog"),
        ("北京大学", "北京 京大 大学"),
        ("abc北京123", "abc 北京 123"),
        ("コーヒー", "コー ーヒ ヒー"),
    ],
)
def test_texts_with_the_same_terms(text, same_as):
    assert terms_of(text) == terms_of(same_as) != b""


@pytest.mark.parametrize(
    ("text", "count"), [("?! 。", 0), ("हिन्दी भाषा", 2), ("猫", 1), ("a a", 2)]
)
def test_marks_stay_in_their_word_and_punctuation_is_no_term(text, count):
    assert len(terms_of(text)) == count * TERM_BYTES
