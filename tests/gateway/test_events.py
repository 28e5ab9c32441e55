import json
import threading

from tests.support.gateway import asking_the_clerk
from tests.support.loopback import Say


def read_events(lines):
    fields = {}
    for line in lines:
        if line and not line.startswith(":"):
            name, _, value = line.partition(": ")
            fields[name] = value
        elif fields:
            data = json.loads(fields["data"])
            assert (fields["id"], fields["event"]) == (str(data["seq"]), data["type"])
            yield data
            fields = {}


def test_events_stream_live_and_resume_after_a_disconnect_with_no_gap(gateway, server):
    hold, pieces = threading.Event(), ["On 12\n\ndata: \u2028", " March."]
    server.use("openai").respond(asking_the_clerk(step=Say(pieces, hold=hold, after=1)))
    run_id = gateway.run(wait=False).json()["request_id"]
    url, seen = f"/v1/runs/{run_id}/events", []
    with gateway.http.stream("GET", url) as reply:
        assert reply.headers["content-type"].startswith("text/event-stream")
        for event in read_events(reply.iter_lines()):
            seen.append(event)
            if "On 12" in event.get("text", ""):
                break
    with gateway.http.stream("GET", url, headers={"Last-Event-ID": str(seen[-1]["seq"])}) as reply:
        hold.set()
        seen += read_events(reply.iter_lines())
    assert [event["seq"] for event in seen] == list(range(1, len(seen) + 1))
    assert "".join(pieces) in [event.get("output") for event in seen]
    assert (seen[-1]["type"], seen[-1]["status"]) == ("run_ended", "accepted")
    assert seen[-1]["envelope"] == gateway.at_rest(run_id)["envelope"]
    assert list(read_events(gateway.http.get(url).iter_lines())) == seen
    assert gateway.http.get(url, headers={"Last-Event-ID": str(len(seen))}).status_code == 204
    assert gateway.http.get(url, headers={"Last-Event-ID": "latest"}).status_code == 422


def test_every_event_of_a_simulated_run_is_labelled(gateway):
    reply = gateway.http.get(f"/v1/runs/{gateway.run().json()['request_id']}/events")
    assert {event.get("simulated") for event in read_events(reply.iter_lines())} == {True}
