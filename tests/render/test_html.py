"""Text is escaped unless it is Markup."""

import ast
import re

import pytest
from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.testing.v1 import AppTest

from elroi.render.document import document
from elroi.render.html import Markup, join, tag
from tests import ROOT
from tests.support.browser import PATIENCE_SECONDS, page_text

ELEMENT = re.compile(
    r"</?(a|article|b|br|button|code|d[dlt]|details|div|h[1-6r]|header|i|img|li|p|pre|script|section|small|span"
    r"|style|summary|svg|t[dhr]|table|ul)(?:>| [\w-]+=)"
)


def test_text_is_escaped_in_content_attributes_and_classes():
    drawn = tag('p.a"b', "<i>", [tag("b", "&"), (n for n in (0, None, False))], title=Markup('"x'))

    assert drawn == '<p class="a&quot;b" title="&quot;x">&lt;i&gt;<b>&amp;</b>0</p>'
    assert join("\ud83d\x00", tag("hr")) == "\ufffd\ufffd<hr>"


def test_attributes_are_spelled_as_html_wants_them():
    drawn = tag("button", disabled=True, open=False, title=None, aria_pressed=False, data_key=0)

    assert drawn == '<button disabled aria-pressed="false" data-key="0"></button>'


def test_text_cannot_name_an_element():
    with pytest.raises(ValueError, match="not the name of an element"):
        tag("img src=x")


def test_every_sink_shows_a_plain_string_as_text(tmp_path):
    def page(path):
        from elroi.ui import components, live

        components.html("<b>one</b>")
        components.row("<b>two</b>")
        components.html(path)
        components.html("")
        live.html("<b>three</b>", key="live")

    (tmp_path / "file.html").write_text("From the disk")
    app = AppTest.from_function(page, args=(str(tmp_path / "file.html"),), default_timeout=PATIENCE_SECONDS)
    app._bidi_component_manager = BidiComponentManager()

    assert page_text(app.run()) == f"<b>one</b> <b>two</b> {tmp_path / 'file.html'} <b>three</b>"
    assert not app.exception
    assert "<b>" not in document("<b>title</b>", "<b>body</b>")


def faults(source):
    """The lines that put a value into HTML by an f-string, or draw HTML without `components.html`."""
    # Plotly reads these few tags in a label, whose words `charts.text` escapes.
    allowed = {"b", "br"} if "charts.text(" in source or "drawing." in source else set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.JoinedStr):
            text = "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
            if set(ELEMENT.findall(text)) - allowed:
                yield node.lineno
        elif isinstance(node, ast.Call):
            name = ast.unparse(node.func)
            unsafe = any(keyword.arg == "unsafe_allow_html" for keyword in node.keywords)
            if unsafe or (name.endswith(".html") and name not in ("components.html", "live.html")):
                yield node.lineno
            if name == "Markup" and any(isinstance(value, ast.JoinedStr | ast.BinOp) for value in node.args):
                yield node.lineno


@pytest.mark.parametrize(
    "source",
    [
        "f'<p>{x}</p>'",
        "f'<a href=\"{x}\"'",
        "f'<b>{x}'",
        "column.html(x)",
        "Markup(f'{x}')",
        "f(unsafe_allow_html=1)",
    ],
)
def test_unescaped_html_is_found(source):
    assert list(faults(source)) == [1]


def test_no_source_builds_html_in_an_f_string_or_goes_around_the_sink():
    found = {
        (path.name, source.splitlines()[line - 1].strip().partition("(")[0])
        for path in (*ROOT.glob("elroi/**/*.py"), *ROOT.glob("pages/*.py"))
        if re.search("<|html", source := path.read_text(encoding="utf-8"))
        for line in faults(source)
    }

    assert found == {("components.py", "st.html")}
