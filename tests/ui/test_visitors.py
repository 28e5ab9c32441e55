"""What a visitor of a view-only app sees and steers."""

import time

import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from starlette.testclient import TestClient

from elroi.experiments import control, designer, queries
from elroi.experiments.designer import planning_client
from elroi.service import history, runs
from elroi.service.forking import fork
from elroi.squad.cases import Case
from elroi.trace.spec import Breakpoints
from elroi.ui import access, auth
from elroi.ui import server as app_server
from tests.support.browser import button, listed_runs, page_text, press, source_key
from tests.support.teams import run_team, stored, wait_for

ANA, BIA = "visitor-ana", "visitor-bia"
STEERING = {"run.stop", "run.resume", "paused.step", "paused.continue", "present.stop"}


@pytest.fixture
def squad(desk_library):
    return desk_library.load("desk")


@pytest.fixture
def visit(app_test, monkeypatch):
    """`visit("runs", run=ID)` opens a page as the visitor Ana, or as `who`."""
    monkeypatch.setenv("ELROI_UI_VIEW_ONLY", "1")

    def open_page(page, who=ANA, **params):
        monkeypatch.setattr(auth, "visitor_of", lambda cookies: who)
        app = app_test(page, **params)
        assert not app.exception
        return app

    return open_page


def steering(app):
    return {source_key(each) for each in app.button} & STEERING


def listed(app):
    return set(listed_runs(app))


def test_runs_and_metrics_hold_only_a_visitors_own_and_the_pinned(squad, visit):
    tenants = {"own": ANA, "pinned": "default", "owners": "default", "gateway": "acme", "other": BIA}
    ids = {name: run_team(squad, name, tenant=tenant).run_id for name, tenant in tenants.items()}
    history.pin(ids["pinned"])

    page = visit("runs")
    assert listed(page) == {ids["own"], ids["pinned"]}
    assert not [option for menu in page.selectbox for option in menu.options if option in ("acme", BIA)]
    assert listed(visit("runs", tenant="acme")) == listed(visit("runs", search=ids["owners"][:8])) == set()
    assert "Counting 2 simulated runs" in page_text(visit("metrics"))
    against = visit("runs", run=ids["own"], tab="diff").selectbox("diff.against").options
    assert [ids["pinned"][:8] in option for option in against] == [True]


@pytest.mark.parametrize("page", ["playground", "runs", "present"])
def test_anothers_run_opens_by_its_whole_id_alone_and_cannot_be_steered(squad, visit, page):
    paused = run_team(squad, "In private", breakpoints=Breakpoints(plan=True))
    assert "In private" not in page_text(visit(page, run=paused.run_id[:8]))
    watched = visit(page, run=paused.run_id)
    assert "In private" in page_text(watched)
    assert not steering(watched)
    if page == "present":
        press(watched, "present.again")
        [own] = history.list_runs(history.RunFilter(tenant=ANA))
        wait_for(own.id, lambda trace: not trace.live)
    assert runs.load(paused.run_id).seq == paused.seq


def test_a_visitor_steers_their_own_run_and_another_visitor_does_not(squad, visit):
    paused = run_team(squad, tenant=ANA, breakpoints=Breakpoints(plan=True)).run_id
    assert not steering(visit("runs", BIA, run=paused))
    press(visit("runs", run=paused[:8]), "run.stop")
    wait_for(paused, lambda trace: trace.status == "cancelled")
    assert not steering(visit("runs", BIA, run=paused))
    assert steering(visit("runs", run=paused)) == {"run.resume"}


def test_a_button_that_was_drawn_for_the_owner_does_nothing_for_a_visitor(squad, app_test, monkeypatch):
    paused = run_team(squad, breakpoints=Breakpoints(plan=True))
    pages = {key: app_test("runs", run=paused.run_id) for key in ("paused.continue", "run.stop", "run.pin")}
    monkeypatch.setenv("ELROI_UI_VIEW_ONLY", "1")
    for key, page in pages.items():
        button(page, key).click().run()
    assert (runs.load(paused.run_id).seq, history.playlist("desk")) == (paused.seq, [])


def test_whatever_a_visitor_starts_is_theirs_and_the_owners_copy_of_it_is_not(squad, visit):
    owners = run_team(squad).run_id
    visit("playground").chat_input[0].set_value("Mine").run()
    visit("present", squad="desk").chat_input[0].set_value("Mine too").run()
    press(visit("runs", run=owners), "runs.rerun")
    trial = visit("squads")
    next(field for field in trial.text_input if field.label == "Prompt").set_value("And mine")
    press(trial, "builder.try")

    own = [wait_for(run.id, lambda trace: not trace.live) for run in history.list_runs() if run.id != owners]
    assert [trace.spec.tenant for trace in own] == [ANA] * 4
    copies = (fork(own[0].run_id, "s1", output="Other"), runs.rerun(own[0].run_id))
    assert [stored(copy).spec.tenant for copy in copies] == ["default"] * 2


def test_a_fork_that_is_shared_does_not_give_away_its_family(squad, visit):
    parent = run_team(squad).run_id
    shared, sibling = (stored(fork(parent, "s1", output=text)).run_id for text in ("One", "Two"))
    for tab in ("fork", "diff"):
        page = visit("runs", run=shared, tab=tab)
        markup = " ".join(each.proto.json for each in page.get("bidi_component"))
        assert parent not in markup
        assert sibling[:8] not in markup
        assert not page.selectbox
    assert "no run" in page_text(visit("runs", run=shared, tab="diff", against=parent[:8])).lower()


def test_compare_lists_a_visitors_own_quick_looks_and_opens_others_by_their_whole_id(squad, visit):
    cases, variants = [Case(prompt="In private")], [designer.with_model(squad, m) for m in ("fast", "strong")]
    owners = control.start(
        designer.design(squad, variants, cases, planning_client(None), kind="quick"), cases
    )
    owners.wait(60)
    assert "Nothing has been compared yet" in page_text(visit("compare", view="history"))
    assert "In private" not in page_text(visit("compare", experiment=owners.id[:8]))
    assert "In private" in page_text(visit("compare", experiment=owners.id))

    page = visit("compare")
    page.text_area[0].set_value("Mine")
    press(page, "compare.quick.start")
    wait_for_experiment(queries.recent()[0].id)
    assert len(listed(visit("runs"))) == 2
    assert page_text(visit("compare", view="history")).count("Quick look") == 1
    assert "Nothing has been compared yet" in page_text(visit("compare", BIA, view="history"))


def wait_for_experiment(experiment_id):
    deadline = time.monotonic() + 60
    while queries.find(experiment_id).live:
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def client(monkeypatch):
    monkeypatch.setenv("ELROI_UI_VIEW_ONLY", "1")
    routes = [*app_server.routes(), Route("/", lambda _: PlainTextResponse("inside"))]
    return TestClient(auth.SignInMiddleware(Starlette(routes=routes)), base_url="http://localhost:8501")


def test_a_visitor_keeps_one_signed_cookie_and_an_altered_one_names_nobody(client):
    client.get("/")
    name = auth.visitor_of(client.cookies)
    assert name.startswith("visitor-")
    assert "set-cookie" not in client.get("/").headers
    signature = client.cookies[auth.cookie_name("visitor")].partition(".")[2]
    assert [access.read_visitor(value) for value in (f"{ANA}.{signature}", ANA, "", "é.é")] == [None] * 4


def test_the_feed_and_previews_show_only_what_the_visitor_may_watch(squad, client):
    def is_fed(name):
        with client.websocket_connect(f"ws://localhost:8501/feed/run?run={name}") as socket:
            return bool(socket.receive_json()["panels"])

    client.get("/")
    own, owners = (run_team(squad, tenant=t).run_id for t in (auth.visitor_of(client.cookies), "default"))
    assert [is_fed(name) for name in (own[:8], owners, owners[:8])] == [True, True, False]
    shown = [
        client.get(f"/feed/preview/{name}?action=call:c1").json() for name in (own[:8], owners, owners[:8])
    ]
    assert [markup and "Context and reply" in markup for markup in shown] == [True, True, None]
    assert "Try this call" not in shown[0]
