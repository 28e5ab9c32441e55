import inspect
import re

import pytest

import elroi
from elroi.squad.loader import read_squad_text
from tests import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / name).read_text(encoding="utf-8"), re.DOTALL)


def prose(page):
    return re.sub(r"```.*?```|`[^`\n]*`(?![^\[]*\]\()", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", ["README.md", "docs/python.md"])
def test_the_python_example_runs(name, capsys, tmp_path):
    (tmp_path / "squads").symlink_to(ROOT / "squads")
    [example] = blocks(name, "python")

    exec(example, {})

    assert "1,000" in capsys.readouterr().out


def test_the_readmes_squad_is_valid():
    [example] = blocks("README.md", "yaml")

    inspection = read_squad_text(example, "concierge")

    assert (inspection.squad.lead, list(inspection.problems)) == ("manager", [])


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))]

    broken = []
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {link}")
    assert broken == []
    assert {ROOT / link for page, link in links if page == PAGES[0]} >= set(PAGES[1:])


def test_the_typed_output_example_runs(capsys, tmp_path):
    [squad], [code] = (blocks("docs/typed-output.md", language) for language in ("yaml", "python"))
    (tmp_path / "squads/sorter").mkdir(parents=True)
    (tmp_path / "squads/sorter/squad.yaml").write_text(squad)

    exec(f"import elroi\n{code}", {})

    assert capsys.readouterr().out == "refund\n"


def test_the_python_page_names_every_export_and_keyword():
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    functions = [each for name in elroi.__all__ if inspect.isfunction(each := getattr(elroi, name))]
    names = {*elroi.__all__, *(name for each in functions for name in inspect.signature(each).parameters)}

    assert names - set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", page)))) == set()
