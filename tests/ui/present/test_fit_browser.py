import json
import shutil

import pytest
from playwright.sync_api import expect

from elroi.service import runs
from elroi.squad.library.lookup import open_library
from tests import ROOT
from tests.support.browser import wait_for_run
from tests.support.loopback import plan
from tests.support.teams import make_squad, run_team

pytestmark = pytest.mark.browser

SIZES = ((1280, 720), (1920, 1080), (390, 844))
ORDERS = json.dumps(
    {"orders": [{"id": n, "note": "Sent late, twice. " * 6} for n in range(30)], "end": "FIN"}
)
PROSE = "\n\n".join(
    ["Long words. " * 150, "```\n" + "x" * 400 + "\n```", "|a|b|\n|-|-|\n" + "|1|2|\n" * 30, "FIN"]
)
# Turns every page, and returns the words that were never wholly in sight.
UNSEEN = r"""() => {
  const roots = document.querySelectorAll(".pr-heading, .pr-diagram, .st-key-pr-right"), words = []
  for (const root of roots) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT)
    for (let node; (node = walker.nextNode()); ) {
      if (node.parentElement.closest(".el-icon, .pr-pager, [data-testid=stIconMaterial]")) continue
      for (const { index } of node.data.matchAll(/\b\w|\w\b/g)) {
        const range = new Range()
        range.setStart(node, index), range.setEnd(node, index + 1)
        words.push(range)
      }
    }
  }
  // The edges of the boxes that clip an element. A phone's page scrolls, so it clips only sideways.
  const clipsOf = box => {
    const isMain = box.matches("[data-testid=stMain]")
    if (isMain && innerWidth < 760) return [{ right: innerWidth - 1 }]
    const clips = box !== document.body && getComputedStyle(box).overflowY !== "visible"
    const outer = (isMain && clips) || !box.parentElement ? [] : clipsOf(box.parentElement)
    return clips ? [box.getBoundingClientRect(), ...outer] : outer
  }
  const hidden = ranges =>
    [...Map.groupBy(ranges, range => range.startContainer.parentElement)].flatMap(([box, held]) => {
      const clips = clipsOf(box)
      return held.filter(range => {
        const { left, right, top, bottom, height } = range.getBoundingClientRect(), slack = height / 4
        const cuts = edge =>
          left < edge.left - 1 || right > edge.right + 1 ||
          top < edge.top - slack || bottom > edge.bottom + slack
        return clips.some(cuts) || (!height && innerWidth >= 760)
      })
    })
  const press = key =>
    !document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true, cancelable: true }))
  let unseen = words
  do unseen = hidden(unseen)
  while (press("PageDown"))
  while (press("PageUp"));
  return [words.length > 20, [...new Set(unseen.map(range => range.startContainer.data.slice(0, 50)))]]
}"""


def resize(page, width, height):
    page.set_viewport_size({"width": width, "height": height})
    page.evaluate(
        "document.fonts.ready.then(() => new Promise(done => requestAnimationFrame(() => setTimeout(done, 50))))"
    )


def hidden_text(page, name):
    found = {}
    # A change of size is dear, so the one that the window has goes first.
    for size in sorted(SIZES, key=lambda size: size[0] != page.viewport_size["width"]):
        resize(page, *size)
        has_words, unseen = page.evaluate(UNSEEN)
        assert has_words
        fills = page.get_by_test_id("stMain").evaluate("main => main.scrollHeight <= main.clientHeight + 1")
        unseen += [] if fills or size == SIZES[-1] else ["the page scrolls"]
        found |= {(name, size): unseen} if unseen else {}
    return found


def go(page, query):
    """Open another address in the same session, which is far quicker than a new one."""
    page.evaluate(
        "query => { history.pushState({}, '', query); dispatchEvent(new PopStateEvent('popstate')) }", query
    )


@pytest.mark.slow
def test_every_word_can_be_read_on_a_projector_and_a_phone(crew, start_app, chromium, tmp_path):
    shutil.copytree(ROOT / "squads", tmp_path / "squads")
    squads = [entry.squad for entry in open_library(tmp_path / "squads").entries()]
    started = [runs.start(squad, squad.examples[0], models={"*": "simulated/small"}) for squad in squads]
    crew.says(plan=plan(("a", "Look")), boss=[ORDERS, PROSE])
    long = [
        run_team(make_squad(("a",), {}), prompt) for prompt in ("List the orders.", "Why so late? " * 100)
    ]
    app, hidden = start_app(), {}
    page = chromium.open(f"{app.url}/present")
    page.locator(".pr-diagram").wait_for()

    for squad, handle in zip(squads, started, strict=True):
        go(page, f"?squad={squad.id}")
        expect(page.locator(".pr-name h1")).to_have_text(squad.name)
        expect(page.locator(".st-key-pr-choices")).to_contain_text(squad.examples[-1][:20])
        expect(page.locator(".pr-panel")).to_have_count(0)
        hidden |= hidden_text(page, squad.id)
        go(page, f"?run={handle.wait().run_id}")
        wait_for_run(page)
        expect(page.locator(".st-key-pr-choices")).to_have_count(0)
        hidden |= hidden_text(page, f"{squad.id}-answer")
    for trace, words in zip(long, ("Sent late", "Long words"), strict=True):
        go(page, f"?run={trace.run_id}")
        expect(page.locator(".pr-answer")).to_contain_text(words)
        hidden |= hidden_text(page, words)
    assert hidden == {}

    resize(page, *SIZES[0])
    pager = page.locator(".pr-panel .pr-pager")
    expect(pager).to_contain_text("1 / ")
    pager.get_by_role("button", name="More").click()
    page.keyboard.press("PageDown")
    expect(pager).to_contain_text("3 / ")
    page.locator(".pr-answer").evaluate("box => (box.pages = 1)")
    assert "FIN" in page.evaluate(UNSEEN)[1], "the measure must notice text that no key reaches"

    go(page, f"?run={long[0].run_id}&replay=1")
    page.get_by_role("slider").fill("0")
    for control in (page.get_by_role("slider"), page.get_by_role("radio", name="2×")):
        control.focus()
        expect(page.locator(".pr-panel")).to_contain_text("getting ready")
        page.keyboard.press("ArrowRight")
        expect(page.locator(".pr-panel")).to_contain_text("handed out one task")
        page.keyboard.press("ArrowLeft")
    page.get_by_role("button", name="Step").click()
    expect(page.locator(".pr-panel")).to_contain_text("handed out one task")
    page.keyboard.press("Space")
    wait_for_run(page)

    resize(page, *SIZES[2])
    for address, wide in ((f"runs?run={started[0].id}&tab=timeline", ".el-track"), ("runs", ".el-run-facts")):
        page.goto(f"{app.url}/{address}")
        assert page.locator(wide).first.bounding_box()["width"] > 270
