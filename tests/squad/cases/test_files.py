from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from elroi.errors import InputError
from elroi.squad.cases import Case, add_case, find_cases_file, read_cases, write_cases
from elroi.squad.cases.records import tidy
from elroi.squad.schema import Check

CASES = [
    Case(prompt='Análise, "翻訳"; ✅\n\n- two: #1', expected="=1+1", criteria="'@me", name="007"),
    Case(prompt="prompt", checks=(Check(regex=r"\d+"), Check(json_schema={"type": "array", "minItems": 1}))),
]
TEXTS = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=12).map(tidy)


@pytest.mark.parametrize("suffix", ["yaml", "json", "jsonl", "csv", "tsv", "xlsx"])
def test_each_format_reads_back_what_was_written_and_leaves_no_other_file(tmp_path, suffix):
    path = tmp_path / f"cases.{suffix}"
    for cases in ([], CASES[:1], CASES):
        write_cases(path, cases)
        assert read_cases(path, allow_empty=True) == cases
    assert list(tmp_path.iterdir()) == [path]


@given(st.builds(Case, prompt=TEXTS.filter(bool), expected=TEXTS), st.sampled_from(["yaml", "jsonl", "csv"]))
def test_any_text_reads_back(tmp_path, case, suffix):
    write_cases(tmp_path / f"cases.{suffix}", [case])
    assert read_cases(tmp_path / f"cases.{suffix}") == [case]


def test_a_spreadsheet_gets_no_formula(tmp_path):
    write_cases(tmp_path / "cases.csv", CASES)
    assert ",'=1+1," in (tmp_path / "cases.csv").read_text("utf-8")


def test_a_format_that_would_lose_something_is_refused(tmp_path):
    (path := tmp_path / "cases.txt").write_text("Hi")
    with pytest.raises(InputError, match="cannot hold these cases"):
        write_cases(path, CASES)
    assert path.read_text() == "Hi"


@pytest.mark.parametrize(
    "text", ["# Mine\n- Hi # greeting", "cases:\r\n  - prompt: Hi\r\n    x-owner: ops\r\n"]
)
def test_adding_to_yaml_keeps_the_text_as_typed(tmp_path, text):
    (path := tmp_path / "Cases.yml").write_bytes(text.encode())
    assert add_case(tmp_path, CASES[0]) == add_case(tmp_path, CASES[0]) == path
    assert path.read_bytes().startswith(text.encode())
    assert read_cases(path) == [Case(prompt="Hi"), CASES[0]]


@pytest.mark.parametrize(("name", "text"), [("cases.csv", "prompt;owner\nHi;ops"), ("cases.txt", "Hi")])
def test_a_file_that_must_be_rewritten_is_kept_beside_the_new_one(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert add_case(tmp_path, CASES[0]) == find_cases_file(tmp_path)
    assert read_cases(find_cases_file(tmp_path)) == [Case(prompt="Hi"), CASES[0]]
    assert (tmp_path / f"{name}.bak").read_text() == text


def test_cases_added_at_once_all_stay(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: add_case(tmp_path, Case(prompt=f"q{number}")), range(8)))
    assert len(read_cases(tmp_path / "cases.yaml")) == 8


def test_an_unreadable_file_is_not_replaced(tmp_path):
    (tmp_path / "cases.yaml").write_text("- [broken")
    with pytest.raises(InputError, match="not valid YAML"):
        add_case(tmp_path, CASES[0])
    assert (tmp_path / "cases.yaml").read_text() == "- [broken"


def test_two_files_of_cases_are_ambiguous(tree):
    assert find_cases_file(tree({"cases.md": ""})) is None
    with pytest.raises(InputError, match=r"cases\.csv and casos\.xlsx"):
        find_cases_file(tree({"cases.csv": "", "casos.xlsx": ""}))


def test_a_link_out_of_the_folder_is_not_followed(tree):
    folder = tree({"squad.yaml": ""})
    (folder / "cases.txt").symlink_to(tree({"secret": "x"}, "outside") / "secret")
    with pytest.raises(InputError, match="leads out"):
        find_cases_file(folder)
