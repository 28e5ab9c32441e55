import ast
import re

from elroi.ui.wording import IN_THE_APP, in_the_app
from tests import ROOT
from tests.support.browser import page_text

FLAG_OR_COMMAND = re.compile(
    r"(?<![\w(|-])--[a-z][a-z-]+(?![\w:=.-])|(?<= )--[a-z][a-z-]+\.(?!\w)|`elroi [a-z]+"
)
# The app has no control that starts a process, so these are the cure there too.
STARTS_A_PROCESS = re.compile(r"`elroi worker`|`elroi ui --queue`")
NEVER_IN_THE_APP = ("cli/", "gateway/", "adapters/", "config/network.py", "trace/report.py", "ui/wording.py")
NEVER_IN_THE_APP += ("experiments/baselines.py",)
# These show the lines to type in another program's shell.
NEVER_IN_THE_APP += ("ui/history/trace_setup.py", "telemetry/incoming/recipes.py")
OFFERS_BOTH = ("with Edit in Settings, or run `elroi doctor",)


def messages():
    for path in (ROOT / "elroi").rglob("*.py"):
        if not path.relative_to(ROOT / "elroi").as_posix().startswith(NEVER_IN_THE_APP):
            nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
            skipped = {node.value for node in nodes if isinstance(node, ast.Expr)}
            formatted = [node for node in nodes if isinstance(node, ast.JoinedStr)]
            skipped |= {part for node in formatted for part in node.values}
            for node in formatted:
                yield "".join(part.value if isinstance(part, ast.Constant) else "X" for part in node.values)
            for node in nodes:
                if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in skipped:
                    yield node.value


def test_no_message_that_the_app_can_show_names_a_flag_or_a_command():
    found = list(messages())

    shown = [STARTS_A_PROCESS.sub("", in_the_app(text)) for text in found]

    assert [
        t for t in shown if FLAG_OR_COMMAND.search(t) and not any(both in t for both in OFFERS_BOTH)
    ] == []
    assert [phrase for phrase in IN_THE_APP if not any(phrase in text for text in found)] == []


def test_links_to_what_was_deleted_say_so(app_test):
    links = [("runs", "run"), ("compare", "experiment")]
    links += [(page, "squad") for page in ("squads", "playground", "present", "evals")]
    for page, parameter in links:
        text = page_text(app_test(page, **{parameter: "abcdef12"}))

        assert "may have been deleted" in text, page
        assert not FLAG_OR_COMMAND.search(text), page
