"""The models by which an experiment is designed, priced and bounded."""

from elroi.errors import SettingsError
from elroi.models.hub import Hub, open_models
from elroi.service.jobs import Keys
from elroi.store.database import open_database
from elroi.store.workers import list_workers
from elroi.team.queue import queue_is_on

_STAND_IN_KEY = "worker"


def planning_hub(keys: Keys = None) -> Hub:
    """It resolves names as whoever makes the calls will. With the queue on, it is not for making calls."""
    if not queue_is_on():
        return open_models(keys)
    own, alive = open_models(), [worker for worker in list_workers(open_database()) if worker.alive]
    if own.simulated and not alive:
        raise SettingsError(
            "No worker is alive, so Elroi cannot tell which models will answer. Start one with `elroi worker`."
        )
    served = {name for worker in alive for name in worker.providers.split(", ")}
    variables = (each.key_variable for each in own.providers if each.name in served)
    return open_models({variable: _STAND_IN_KEY for variable in variables if variable})
