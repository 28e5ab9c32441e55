import pytest

from elroi.service import runs
from elroi.squad.loader import load_squad
from elroi.trace.fold import fold
from elroi.trace.report import describe
from elroi.ui.present.diagram import diagram_html
from elroi.ui.present.labels import Language
from elroi.ui.present.player import Player
from elroi.ui.present.side_panel import side_panel_html
from tests import ROOT
from tests.support.teams import run_team


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def log_of(squad_id, example):
    """A simulated run, retimed to a tenth of a second an event."""
    squad = load_squad(ROOT / "squads" / squad_id)
    log = runs.follow(run_team(squad, squad.examples[example]).run_id).new_events()
    return [event.model_copy(update={"t": 100.0 * place}) for place, event in enumerate(log)]


@pytest.fixture
def log():
    return log_of("condominio", 0)


def test_it_plays_at_the_real_pace_or_faster_and_stands_still_while_paused(log):
    clock = Clock()
    player = Player(log, clock)
    player.play()
    clock.now += 1
    assert player.frame().seq == 11

    player.pause()
    clock.now += 60
    player.play()
    clock.now += 0.5
    player.set_speed(4)
    clock.now += 0.25
    assert player.frame().seq == 26

    clock.now += 60
    assert describe(player.frame()) == describe(fold(log))
    assert (player.ended, player.playing, player.t) == (True, False, log[-1].t)
    player.play()
    assert player.frame().seq == 1


def test_each_step_brings_one_more_thing_to_read(log):
    player, seen = Player(log), []
    while not player.ended:
        player.step()
        trace = player.frame()
        seen.append([each.id for each in trace.root.walk() if each.output])

    assert seen == [[], ["s1"], ["s1", "s2"], ["s1", "s2", "s3"], *[["", "s1", "s2", "s3"]] * 2]
    for _ in range(3):
        player.step_back()
    assert [each.id for each in player.frame().root.walk() if each.output] == ["s1", "s2"]


def test_scrubbing_either_way_shows_the_run_as_it_stood(log):
    player = Player(log)
    for share in (1, 0.3, 0.8, 0, 0.5, -1, 7):
        player.seek(share)
        shown = [event for event in log if event.t <= log[-1].t * max(0, share)]
        assert describe(player.frame()) == describe(fold(shown))


@pytest.mark.parametrize("example", [0, 1], ids=["nested managers", "a rejection"])
def test_no_moment_of_a_run_shows_json(example):
    log, say, frames = log_of("support-desk", example), Language("pt"), []
    for count in range(1, len(log) + 1):
        trace = fold(log[:count])
        frames.append(diagram_html(trace.squad, trace, say) + side_panel_html(trace, say))

    assert not any("depends_on" in frame or "&quot;score&quot;" in frame for frame in frames)
    assert all(any(word in frame for frame in frames) for word in ("planejando", "coordenando", "avaliando"))
    assert ("O juiz pediu uma resposta melhor." in frames[-5]) == (example == 1)
    assert "pr-busy" not in frames[-1]
