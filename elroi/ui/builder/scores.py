"""How the runs of each version of a squad did. Real and simulated runs are never averaged together."""

from elroi import units
from elroi.store.database import open_database
from elroi.store.listing import scores_by_version
from elroi.ui import parts


def scores_html(squad_id: str) -> dict[str, str]:
    """A cell of the history table for each `Squad.version` that has runs."""
    cells: dict[str, str] = {}
    for simulated in (False, True):
        for version, scores in scores_by_version(open_database(), squad_id, simulated=simulated).items():
            mean = units.score(scores.mean_score)
            words = f"{'' if scores.mean_score is None else 'Mean '}{mean}, {scores.accepted} of {scores.runs} accepted"
            label = parts.simulated_html() if simulated else ""
            cells[version] = f'{cells.get(version, "")}<div class="el-row">{words}{label}</div>'
    return cells
