import dataclasses
import gzip
import json

import pytest

import tracefield
from tests.support.serving import ThreadServer
from tracefield.core import limits
from tracefield.interfaces.http.operations import ROUTED
from tracefield.transport.modes import live_property, operation


def every_page(api, path):
    while path:
        page = api.get(path)
        yield page["items"]
        path = page["next"]


def test_a_mission_is_started_listed_with_its_goal_and_deleted(api, client):
    started = api.post("/v1/missions", goal="find it", id="m", field={"lexical_weight": 0.25})
    assert started == {"id": "m"}
    assert client.open("m").field.config.lexical_weight == 0.25
    assert [(one["id"], one["goal"]) for one in api.get("/v1/missions")["items"]] == [
        ("m", "find it")
    ]
    assert api.request("DELETE", "/v1/missions/m").status_code == 200
    assert client.missions() == []


def test_a_query_gives_the_hits_that_python_gets(api, mission):
    api.post("field/inject", text="the cache is stale", agent_id="a", tags=["x"])
    api.post("field/inject_many", texts=["a stale lock", {"text": "cache size", "key": "k"}])
    expected = mission.replay().field.query("stale cache")
    answer = api.post("field/query", text="stale cache", agent_id="b")
    assert answer["hits"] == json.loads(json.dumps(list(map(dataclasses.asdict, expected))))
    assert len(expected) >= 3
    assert answer["seq"] == mission.seq
    assert api.get("explain", seq=answer["seq"])["agent_id"] == "b"
    assert api.post("rerank", seq=answer["seq"], field={"lexical_weight": 0})["hits"]


def test_a_claim_is_won_once_and_finished_by_its_token(api, mission):
    lease = api.post("claims/acquire", resource="a/b c", agent_id="a")
    assert api.post("claims/acquire", resource="a/b c", agent_id="b") is None
    api.post("claims/finish", resource="a/b c", token=lease["token"], evidence="done")
    assert mission.claims.get("a/b c").evidence == "done"
    refusal = api.post("claims/renew", 409, resource="a/b c", token=lease["token"])
    assert refusal["error"] == "ClaimLost"


@pytest.mark.parametrize("name", ["007", "true", "null", 'a/b?c=d&e#f %2F+"\\{x}*', "节点 ✓"])
def test_any_name_survives_a_url(api, mission, name):
    api.post("medium/add_node", node_id=name)
    api.post("medium/deposit", node_id=name, agent_id=name, intensity=2)
    assert api.get("medium/sense", node_id=name) == {name: 2.0}
    assert [event["kind"] for event in api.get("events", agent_id=name)["items"]] == ["deposit"]


def test_any_read_can_be_of_the_past(api, mission):
    mission.medium.add_node("n")
    first = mission.medium.deposit("n").seq
    mission.medium.deposit("n")
    assert api.get("medium/hotspots") == [["n", 2.0]]
    assert api.get("medium/hotspots", as_of=first) == [["n", 1.0]]
    at = mission.events(first - 1, 1)[0].at
    assert api.get("digest", as_of_time=at) == mission.replay(first).digest()
    api.get("digest", 404, as_of=99)


def test_pages_give_each_item_once(api, mission):
    mission.field.inject_many([f"text {number}" for number in range(6)])
    for number in range(5):
        mission.claims.acquire(f"r{number}")

    def listed(path, member):
        return [[item[member] for item in page] for page in every_page(api, path)]

    assert listed("events?limit=5", "seq") == [[1, 2, 3, 4, 5], [6, 7, 8, 9, 10], [11, 12]]
    assert listed("events?limit=3&kind=acquire&newest_first=true", "seq") == [[12, 11, 10], [9, 8]]
    assert listed("claims/all?limit=3", "resource") == [["r0", "r1", "r2"], ["r3", "r4"]]
    assert listed("field/patterns?limit=4", "seq") == [[1, 2, 3, 4], [5, 6, 7]]
    assert "limit" in api.get("events", 422, limit=limits.PAGE_ITEMS + 1)["detail"]


def test_an_idempotency_key_writes_once_and_fits_one_call(api, mission):
    def inject(text):
        headers = {"Idempotency-Key": "k"}
        return api.request("POST", "field/inject", headers, json={"text": text})

    assert inject("once").json() == inject("once").json()
    assert inject("another").status_code == 409
    assert mission.seq == 2


BAD_CALLS = [
    ("field/inject", {"text": " "}, 422),
    ("field/inject", {"text": 5}, 422),
    ("field/inject", {"text": "a\ud800"}, 422),
    ("field/inject", {"text": "x" * (limits.TEXT_BYTES + 1)}, 413),
    ("field/inject", {"text": "x", "strength": float("nan")}, 422),
    ("field/inject", {"text": "x", "tags": {"a": 1}}, 422),
    ("field/inject_many", {"texts": ["good", None]}, 422),
    ("field/query", {"text": "x", "top_k": 10**30}, 422),
    ("field/retract", {"id": "0" * 16}, 404),
    ("medium/deposit", {"node_id": "missing"}, 404),
    ("medium/deposit", {"node_id": "n", "intensity": -1}, 422),
    ("medium/tick", {"dt": float("inf")}, 422),
    ("medium/add_edges", {"pairs": [["a", "b"], ["c"]]}, 422),
    ("claims/acquire", {"resource": "\x1b[2J"}, 422),
]


def test_bad_input_is_refused_in_pythons_words_and_appends_nothing(api, mission):
    for path, arguments, status in BAD_CALLS:
        part, name = path.split("/")
        with pytest.raises(tracefield.TracefieldError) as raised:
            getattr(getattr(mission, part), name)(**arguments)
        problem = api.post(path, status, **arguments)
        assert (problem["detail"], problem["error"]) == (str(raised.value), raised.type.__name__)
    assert mission.seq == 1


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [
        (b'{"text": "cut', 400, "not JSON"),
        (b"[" * 100_000, 400, "nested too deeply"),
        ('{"text": "é"}'.encode("latin-1"), 400, "not UTF-8"),
        (b"[1]", 422, "must be an object"),
        (b"", 422, "'text' is missing"),
        (b'{"text": "x", "agent": "a"}', 422, "did you mean 'agent_id'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_body_gets_problem_details(api, mission, body, status, said):
    response = api.request("POST", "field/inject", data=body)
    assert response.headers["content-type"] == "application/problem+json"
    assert response.status_code == response.json()["status"] == status
    assert said in response.json()["detail"]
    assert mission.seq == 1


def test_a_compressed_body_is_said_to_be(api, mission):
    body = gzip.compress(b'{"text": "x"}')
    response = api.request("POST", "field/inject", {"Content-Encoding": "gzip"}, data=body)
    assert (response.status_code, "'gzip'" in response.json()["detail"]) == (415, True)


def test_deleting_each_page_of_missions_as_it_comes_skips_none(api, client):
    started = [client.start("goal", id).id for id in "ecadb"]
    listed = []
    for page in every_page(api, "/v1/missions?limit=2"):
        for one in page:
            listed.append(one["id"])
            client.delete(one["id"])
    assert listed == started


def test_head_gives_the_headers_of_a_get(api, mission):
    head, get = (api.request(method, "digest") for method in ("HEAD", "GET"))
    assert (head.status_code, head.content) == (200, b"")
    assert head.headers["content-length"] == str(len(get.content))
    assert api.request("HEAD", "/v1/missions/other").status_code == 404
    assert api.with_token(None).request("HEAD", "digest").status_code == 401


def test_writes_between_two_pages_lose_and_repeat_nothing(api, mission):
    patterns = mission.field.inject_many(["one", "two", "three"])
    claims = [mission.claims.acquire(resource) for resource in "abcd"]
    pages = [every_page(api, f"{path}?limit=2") for path in ("field/patterns", "claims/all")]
    texts, held = map(next, pages)
    mission.field.query("three")
    mission.field.retract(patterns[0].id)
    claims[0].release()
    assert [one["text"] for one in texts + next(pages[0])] == ["the goal", "one", "two", "three"]
    assert [one["resource"] for one in held + next(pages[1])] == list("abcd")


def test_a_body_past_the_limit_is_refused_with_or_without_a_length(api, mission):
    body = b" " * (limits.BODY_BYTES + 1)
    for data in (body, iter([body])):
        assert api.request("POST", "field/inject", data=data).status_code == 413


def test_conflicts_and_unknowns_have_their_statuses(api, mission):
    api.post("/v1/missions", 409, goal="again", id="m")
    assert "did you mean 'm'" in api.get("/v1/missions/mm", 404)["detail"]
    api.get("no/such/thing", 404)
    assert api.request("GET", "field/inject").headers["allow"] == "POST"
    api.post("complete")
    assert api.post("field/inject", 409, text="late")["error"] == "MissionClosed"


def test_a_mission_started_again_by_another_process_is_the_one_served(api, client, mission):
    api.post("field/inject", text="of the first")
    api.get("views/frame", as_of=1)
    client.delete("m")
    client.start("the second", id="m")
    assert [one["text"] for one in api.get("views/frame", as_of=1)["patterns"]] == ["the second"]
    assert api.post("field/inject", text="of the second")["seq"] == 2


def test_every_operation_is_routed_unless_it_takes_a_path_or_an_object():
    unrouted = set()
    for owner, by_access in ROUTED.values():
        routed = " ".join(by_access.values()).split()
        for name in set(dir(owner)) - set(routed):
            if isinstance(getattr(owner, name), operation | live_property):
                unrouted.add(name)
    # `as_of` is replay, a mission's own path gives its seq, and export sends bytes instead.
    served_otherwise = {"replay", "seq", "export"}
    assert unrouted - served_otherwise == {"import_graph", "export_graph", "inject_files", "seed"}


def test_a_stored_model_name_never_makes_the_server_load_it(url, mission, raw):
    raw.hset("tracefield:{m}:meta", mapping={"embedder": "some/model", "embedder_by_name": 1})
    with ThreadServer(url) as server:
        for refusal in (
            server.api.post("field/query", 409, text="x"),
            server.api.get("field/search", 409, text="x"),
        ):
            assert "cannot be loaded by its name here" in refusal["detail"]
        server.api.post("/v1/missions", 422, goal="g", embedder="some/model")


def test_open_missions_are_bounded_in_number_and_in_memory(api, server, client):
    held = server.service.missions
    held._most = 3
    for number in range(6):
        client.start("goal", id=f"m{number}")
        api.post(f"/v1/missions/m{number}/field/query", text="goal")
    api.get("/v1/missions")
    assert list(held.live) == ["m3", "m4", "m5"]
    held._most_bytes = held.live["m5"].size() + 1
    held.trim()
    assert list(held.live) == ["m5"]
    assert api.post("/v1/missions/m0/field/query", text="goal")["hits"][0]["access_count"] == 1
