import json

import pytest

from elroi.errors import InputError
from elroi.squad.cases import Case, parse_cases, read_cases
from elroi.squad.schema import Check

TWO = [Case(prompt="Olá, tudo bem?", expected="Sim; ótimo"), Case(prompt="No")]
CSV = 'prompt,expected\n"Olá, tudo bem?",Sim; ótimo\nNo,\n'
JSON = [{"Input": "Olá, tudo bem?", "expected_output": "Sim; ótimo", "tags": [1]}, "No"]


def parse(name, text):
    return parse_cases(text.encode(), name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_any_encoding_and_line_ending_reads_the_same(encoding, ending):
    assert parse_cases(CSV.replace("\n", ending).encode(encoding), "CASES.CSV") == TWO


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.csv", 'Pergunta;Resposta esperada\nOlá, tudo bem?;"Sim; ótimo"\nNo'),
        ("c.csv", 'sep=;\nQUESTION ; Answer\nOlá, tudo bem? ; "Sim; ótimo"\nNo;'),
        ("c.csv", f"Test cases, March,\n,,\n\n{CSV},,\n\n"),
        ("c.csv", f"Perguntas\n{CSV}"),
        ("c.csv", f"Questions, March\n{CSV}"),
        ("c.csv", f"Does it work?\nExported today\n{CSV}"),
        ("c.csv", ',notes,prompt,expected\n0,x,"Olá, tudo bem?",Sim; ótimo\n1,,No,'),
        ("c.csv", CSV.replace("No,", "prompt,expected\nNo,")),
        ("c.tsv", "input\texpected\nOlá, tudo bem?\tSim; ótimo\nNo\t\n"),
        ("c.txt", "input\texpected\nOlá, tudo bem?\tSim; ótimo\nNo\t\n"),
        ("c.yaml", "- prompt: Olá, tudo bem?\n  expected: Sim; ótimo\n-\n- No"),
        ("c.yml", "name: x\nCases:\n  - Pergunta: |\n      Olá, tudo bem?\n    esperado: Sim; ótimo\n  - No"),
        ("c.json", json.dumps(JSON)),
        ("c.json", json.dumps({"cases": JSON}, indent=1)),
        ("c.json", "\n\n".join(map(json.dumps, JSON))),
        ("c.jsonl", json.dumps(JSON, indent=2)),
        ("c.json", f"```json\n{json.dumps(JSON)}\n```\n"),
        ("stdin", "\n".join(map(json.dumps, JSON))),
    ],
)
def test_files_as_people_save_them(name, text):
    assert parse(name, text) == TWO


@pytest.mark.parametrize(
    ("name", "text", "prompts"),
    [
        ("c.txt", '# 1, "a"; b\n\n  Hi\u2028there \nHi\nHi', ['# 1, "a"; b', "Hi\u2028there", "Hi", "Hi"]),
        ("c.txt", "Prompt\nHi", ["Hi"]),
        ("c.txt", "Hi\nquestion\nBye", ["Hi", "question", "Bye"]),
        (
            "c.csv",
            'pergunta\nOlá, tudo bem?\n"Two\nlines"\nquestion',
            ["Olá, tudo bem?", "Two\nlines", "question"],
        ),
        ("c.csv", "Who?\nWhy, then?\nWhen?", ["Who?", "Why, then?", "When?"]),
        ("c.csv", "Who?\ntext\nWhen?", ["Who?", "text", "When?"]),
        ("c.csv", "prompt\n" + "x" * 300_000, ["x" * 300_000]),
        ("c.tsv", 'prompt\texpected\n"Cat" in French\tchat', ['"Cat" in French']),
        ("c.yaml", "- 007\n- 1.50\n- true\n- 2024-01-02", ["007", "1.50", "true", "2024-01-02"]),
        ("c.json", '{"prompts": [12, "\\ud83d"]}', ["12", "\ufffd"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_every_row_is_a_case_as_typed(name, text, prompts):
    assert [case.prompt for case in parse(name, text)] == prompts


def test_checks_come_from_a_cell_or_from_columns_of_their_own():
    [case] = parse(
        "c.csv", "prompt,checks,Not contains,max_words,criteria,id\nHi,contains: 007,b,20,Kind,one"
    )
    checks = (Check(contains="007"), Check(not_contains="b"), Check(max_words=20))
    assert case == Case(prompt="Hi", checks=checks, criteria="Kind", name="one")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.csv", "prompt,expected\nHi,a\n,b", "line 3: This case has no prompt"),
        ("c.csv", "prompt,notes\nHi,a\n,b", "line 3: This case has no prompt"),
        ("c.csv", "prompt,expected\nHi, you,a", "line 2: It has more cells"),
        ("c.csv", 'prompt,expected\n"Hi,a\nBye,b\n', "line 2: A double quote"),
        ("c.csv", "prompt,question\na,b", "ambiguous whether 'prompt' or 'question'"),
        ("c.csv", "a;b\nc;d", "line 1: There seem to be several columns"),
        (
            "c.csv",
            "Who?,Me\nWhy?,So\nprompt,expected\nHi,a",
            "line 1: It is ambiguous whether the rows above",
        ),
        ("c.csv", "prompt,expceted\na,b", "looks like 'expected' mistyped"),
        ("c.csv", "prompt,regex\na,(", "line 2: The regex"),
        ("c.csv", "prompt,expected\n", "holds no cases"),
        ("c.yaml", "- Hi\n- Translate: cat", "line 2: This case has no prompt, only: Translate"),
        ("c.yaml", "- prompt: a\n  prompt: b", "line 2: Duplicate key"),
        ("c.yaml", "- Who is #1?", "starts a comment"),
        ("c.yaml", "- prompt: a\n  checks: [{contians: b}]", "Did you mean 'contains'"),
        ("c.yaml", "criteria: Kind\ncases: [a]", "ambiguous what 'criteria' means"),
        ("c.yaml", "One\nTwo", "not a list"),
        ("c.jsonl", '{"prompt": "a"}\n{"prompt": "b"\n{"prompt": "c"}', "line 2: This is not valid JSON"),
        ("c.json", '[{"prompt": "a", "prompt": "b"}]', "stands twice"),
        ("c.json", '["a", {"expected": "b"}]', "case 2: This case has no prompt"),
        ("c.json", "[" * 100_000, "nested too deeply"),
        ("c.jsonl", "null\n" * 30_000, "limit of 10,000 cases"),
        ("c.csv", "prompt" + "\n" * 3_000_000, "10,000 cases"),
        ("c.txt", "%PDF-1.7", "not a text file"),
        ("c.txt", "x" * (2**20 + 1), "limit of 1 MB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_faulty_file_names_the_place_and_the_cause(name, text, message):
    with pytest.raises(InputError, match=f"^{name}.*{message}"):
        parse(name, text)


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [("c.txt", "", "a\n"), ("c.csv", "prompt\n", "a\n"), ("c.jsonl", "", '"a"\n'), ("c.yaml", "", "- a\n")],
)
def test_ten_thousand_cases_are_the_limit(name, header, row):
    assert len(parse(name, header + row * 10_000)) == 10_000
    with pytest.raises(InputError, match="limit of 10,000 cases"):
        parse(name, header + row * 10_001)


def test_ten_thousand_whole_cases_fit_in_yaml():
    row = "- {name: a, prompt: b, expected: c, criteria: d, checks: [{contains: e}]}\n"
    assert len(parse("c.yaml", row * 10_000)) == 10_000


def test_an_alias_bomb_is_refused():
    text = "- &a0 x\n" + "".join(f"- &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    with pytest.raises(InputError, match=r"aliases expanded.*10,000 cases"):
        parse("c.yaml", text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"nope\.csv: No such file"):
        read_cases(tmp_path / "nope.csv")
