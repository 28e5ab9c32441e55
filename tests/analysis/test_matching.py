import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from elroi.analysis.matching import Phrase, around, claims, phrase_in, without_lines
from elroi.errors import InputError


def found(phrase, text, **options):
    return [text[start:end] for start, end in Phrase(phrase, **options).spans(text)]


@pytest.mark.parametrize(
    ("phrase", "before", "match", "after"),
    [
        ("einstein", "o físico ", "EINSTEIN", "."),
        ("“Einstein.”", "- ", "Einstein", ", físico"),
        ("sao paulo", "em ", "São Paulo", ""),
        ("São José", "", "SAO JOSE", "!"),
        ("josé", "o ", unicodedata.normalize("NFD", "José"), " veio"),
        ("strasse", "die ", "Straße", " da"),
        ("Albert Einstein", "- **", "Albert** _Einstein", "_"),
        ("**Albert Einstein**", "", "Albert Einstein", ""),
        ("Albert Einstein", "", "Albert\r\n   Einstein", ""),
        ("Albert Einstein", "> ", "Albert\n> Einstein", ""),
        ("Albert Einstein", "", "Albert\u00a0Ein\u00adstein", ""),
        ("Einstein, físico", "[", "Einstein](https://pt.wikipedia.org/wiki/AE), físico", ""),
        ("example.org/a_b", "[see](https://", "example.org/a_b", ")"),
        ("Einstein 1879", "| ", "Einstein | 1879", " |"),
        ("- Kerouac\n- Einstein", "1. ", "Kerouac\n2. Einstein", ""),
        ("aged 76. He died", "", "aged\n76. He died", ""),
        ("d'água - fria", "copo ", "d’água — fria", ""),
        ("São Paulo", '{"city": "', "S\\u00e3o\\nPaulo", '"}'),
        ("翻訳", "これは", "翻\n訳", "です"),
        ("R$ 50 (a.b)+", "✅ 𝒜 ", "R$ 50 (a.b)+", ""),
    ],
)
def test_a_match_is_marked_in_the_text_as_it_was_written(phrase, before, match, after):
    assert Phrase(phrase).spans(before + match + after) == ((len(before), len(before + match)),)


@pytest.mark.parametrize(
    ("phrase", "text"),
    [("Ana", "Canadá"), ("12", "2012"), ("23", "2*3"), ("a gente", "agente"), ("か", "が"), ("a.c", "abc")],
)
def test_what_only_looks_alike_is_no_match(phrase, text):
    assert found(phrase, text) == []


def test_parts_of_words_match_only_when_asked_for():
    assert found("einst", "Einstein", whole_words=False) == ["Einst"]
    assert phrase_in("Ana do Canadá", "ana").spans("Canadá") == ()
    assert phrase_in("Canadá", "ana").spans("Canadá") == ((1, 4),)
    assert phrase_in("Canadá", "**") is None


@pytest.mark.parametrize("phrase", ["", " \n", "** __", "x" * 5001])
def test_a_phrase_with_nothing_to_look_for_is_refused(phrase):
    with pytest.raises(InputError, match="Give a few words"):
        Phrase(phrase)


@given(st.text(max_size=40), st.text(max_size=40))
def test_any_text_around_a_word_leaves_its_span_exact(before, after):
    text = f"{before} Einstein {after}"

    assert (len(before) + 1, len(before) + 9) in Phrase("einstein").spans(text)


def test_names_and_numbers_are_offered_for_blame():
    text = "Sim! O Miami Gardens abriu em 12/03/2014.\n- Albert Einstein, físico\nNasceu em Ulm, com 3,5%."

    assert [text[a:b] for a, b in claims(text)] == [
        "Miami Gardens",
        "12/03/2014",
        "Albert Einstein",
        "Ulm",
        "3,5%",
    ]


def test_excerpts_and_removed_lines_keep_whole_words():
    text = "Kerouac nasceu em Lowell\nAlbert\nEinstein nasceu em Ulm\nMinnelli"
    spans = Phrase("albert einstein").spans(text)

    assert around(text, spans[0], margin=12) == "…em Lowell Albert Einstein nasceu em…"
    assert without_lines(text, spans) == "Kerouac nasceu em Lowell\nMinnelli"
