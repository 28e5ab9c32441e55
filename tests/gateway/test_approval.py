from click.testing import CliRunner

from elroi.cli.main import elroi
from tests import ROOT


def approver(tenant):
    token = CliRunner().invoke(elroi, ["token", "--tenant", tenant, "--can-approve"]).stdout.strip()
    return {"Authorization": f"Bearer {token}"}


def test_only_the_tenants_approver_decides_and_only_once(start_gateway):
    gateway = start_gateway(ROOT / "squads")
    started = gateway.run("Refund order 1001.", squad="triage")
    assert (started.status_code, started.json()["error"]["code"]) == (409, "run_paused")
    path = f"/v1/runs/{started.headers['X-Request-Id']}"
    [waiting] = gateway.http.get(path).json()["approvals"]
    assert (waiting["tool"], waiting["arguments"]) == ("demo_refund", {"order_id": "1001", "amount_usd": 49})

    def post(headers, **body):
        return gateway.http.post(f"{path}/approval", json=body, headers=headers)

    own = approver("acme")
    refused = [
        post(gateway.headers(), approve=True),
        post(approver("other"), approve=True),
        post(own, approve="no"),
        post(own),
        post(own, approve=True, id="c9.t9"),
    ]
    done, again = post(own, approve=True, id=waiting["id"]).json(), post(own, approve=True)

    assert [reply.status_code for reply in refused] == [403, 404, 422, 422, 409]
    assert (done["status"], done["approvals"]) == ("accepted", [])
    assert "refunded $49" in done["envelope"]["result"]["output"]
    assert (again.status_code, again.json()["error"]["code"]) == (409, "not_waiting")


def test_a_denial_need_not_wait_for_the_run(start_gateway):
    gateway = start_gateway(ROOT / "squads")
    run_id = gateway.run("Refund order 1001.", squad="triage").headers["X-Request-Id"]

    reply = gateway.http.post(
        f"/v1/runs/{run_id}/approval?wait=false", json={"approve": False}, headers=approver("acme")
    )

    assert reply.status_code == 202
    assert "not approved" in gateway.at_rest(run_id)["envelope"]["result"]["output"]
