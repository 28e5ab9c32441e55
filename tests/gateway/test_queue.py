from click.testing import CliRunner

from elroi.cli.main import elroi
from tests.support.gateway import asking_the_clerk


def test_a_gateway_with_no_key_leaves_its_runs_to_a_worker(workers, start_gateway, server, monkeypatch):
    leaving = start_gateway()
    dropped = leaving.run("Never mind.", wait=False).json()["request_id"]
    assert leaving.http.post(f"/v1/runs/{dropped}/cancel").json()["status"] == "cancelled"
    run_id = leaving.run(wait=False, key="order-1").json()["request_id"]
    leaving.stop()
    gateway = start_gateway()
    assert gateway.run(wait=False, key="order-1").json() == {"request_id": run_id, "status": "queued"}
    server.use("openai").respond(asking_the_clerk())
    with monkeypatch.context() as keyless:
        workers.start("one")
        keyless.delenv("OPENAI_API_KEY")
        assert "It opened on 12 March." in gateway.http.get(f"/v1/runs/{run_id}/events").text
        envelope = gateway.run(options={"model": "openai/small"}).json()
    assert (envelope["result"]["model_used"], "simulated" in envelope) == ("openai/small", False)
    assert len(server.requests) == 8


def test_the_queue_needs_postgres(desk):
    result = CliRunner().invoke(elroi, ["serve", "--queue", "--port", "0", "--squads", str(desk.parent)])
    assert (result.exit_code, "ELROI_DATABASE_URL" in result.stderr) == (2, True)
