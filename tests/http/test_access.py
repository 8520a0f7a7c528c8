import re

import pytest

import tracefield
from tracefield.interfaces.http.routes import all_endpoints

# Written out, so that a route that changes hands fails here.
AGENTS_MAY = {
    *(f"field/{name}" for name in ("inject", "inject_many", "query", "brief", "retract")),
    *(f"claims/{name}" for name in ("acquire", "acquire_next", "renew", "release", "finish")),
    *("medium/deposit", "medium/revoke_antibody", "mcp"),
}


def least_role(method, path):
    name = path.removeprefix("/v1/missions/{mission}/")
    if method == "GET" or name == "rerank":
        return "reader"
    return "agent" if name in AGENTS_MAY else "owner"


def test_every_route_against_every_kind_of_token(api, client, mission, tokens):
    client.start("another goal", id="other")
    revoked = tokens.create("m", "a")[0]
    tokens.revoke(revoked)
    # For each token: the roles that it has, and whether those hold on mission m.
    kinds = {
        None: None,
        "not-a-token": None,
        revoked: None,
        tokens.create()[0]: ({"reader"}, True),
        tokens.create("m")[0]: ({"reader"}, True),
        tokens.create("other")[0]: ({"reader"}, False),
        tokens.create("m", "a")[0]: ({"reader", "agent"}, True),
        tokens.create("other", "a")[0]: ({"reader", "agent"}, False),
        api.token: ({"reader", "agent", "owner"}, True),
    }
    routes = [(one.method, one.path) for one in all_endpoints()]
    assert len(routes) > 60
    for method, path in routes:
        for token, rights in kinds.items():
            # An unknown argument is refused after the gate, so no allowed call changes anything.
            asked = path.replace("{mission}", "m") + "?unknown=1"
            status = api.with_token(token).request(method, asked).status_code
            if rights is None:
                expected = 401
            else:
                roles, holds_on_m = rights
                allowed = least_role(method, path) in roles
                expected = 422 if allowed and (holds_on_m or "{mission}" not in path) else 403
            assert status == expected, (method, path, rights)
    assert mission.seq == 1


def test_only_paths_that_hold_no_data_are_open(api, mission):
    stranger = api.with_token(None)
    for path in ("/", "/health", "/openapi.json", "/static/js/main.js"):
        response = stranger.request("GET", path)
        assert response.status_code == 200
        assert "default-src 'none'" in response.headers["content-security-policy"]
    stranger.get("/v1/anything", 401)
    stranger.get("/v1/missions", 401, token=api.token)
    assert stranger.request("GET", "/static/%2e%2e/lookout.py").status_code == 404


def test_an_agents_token_writes_under_its_own_name_only(api, mission, tokens):
    agent = api.with_token(tokens.create("m", "alice")[0])
    agent.post("field/inject", text="mine")
    agent.post("field/inject", 403, text="forged", agent_id="bob")
    agent.post("field/inject_many", 403, texts=["fine", {"text": "forged", "agent_id": "bob"}])
    assert [event.agent_id for event in mission.events(1)] == ["alice"]
    claim = mission.claims.acquire("r", "bob")
    agent.post("claims/finish", 409, resource="r", token=claim.token)
    assert mission.claims.get("r").status == "held"


def test_a_bound_token_learns_of_no_other_mission(api, client, mission, tokens):
    client.start("a secret goal", id="m-secret")
    bound = api.with_token(tokens.create("m", "a")[0])
    assert [one["id"] for one in bound.get("/v1/missions")["items"]] == ["m"]
    client.delete("m")
    assert "secret" not in bound.get("field/measure", 403)["detail"]


@pytest.mark.parametrize("path", ["/v1/missions/m", "field/config", "events", "views/frame"])
def test_a_token_does_not_open_a_later_mission_of_the_same_id(api, client, mission, tokens, path):
    old = api.with_token(tokens.create("m", "a")[0])
    old.get(path)
    client.delete("m")
    client.start("a new mission with the old id", id="m")
    new = api.with_token(tokens.create("m", "a")[0])
    assert [len(one.get("/v1/missions")["items"]) for one in (old, new)] == [0, 1]
    old.get(path, 403)
    new.get(path)


def test_reading_with_every_view_changes_nothing_in_redis(api, mission, tokens, raw):
    mission.medium.add_edge("a", "b")
    mission.field.inject("the cache is stale", "alice")
    seq = mission.field.query("cache", "bob").seq
    reader = api.with_token(tokens.create()[0])
    before = {key: raw.dump(key) for key in raw.keys()}  # noqa: SIM118
    for moment in ({}, {"as_of": seq}):
        assert reader.get("field/search", text="cache", **moment)["hits"]
        for view in ("frame", "lessons", "events"):
            assert reader.get(f"views/{view}", **moment)
        reader.get("views/node", node_id="a", **moment)
    assert reader.get("verify")["ok"]
    assert {key: raw.dump(key) for key in raw.keys()} == before  # noqa: SIM118


def test_a_page_of_another_origin_is_refused_even_with_a_token(api, mission):
    origin = {"Origin": "http://127.0.0.1:1"}
    refused = api.request("POST", "field/inject", origin, json={"text": "x"})
    preflight = api.with_token(None).request("OPTIONS", "field/inject", origin)
    assert (refused.status_code, preflight.status_code, mission.seq) == (403, 401, 1)
    for response in (refused, preflight):
        assert not [
            name for name in response.headers if re.match("access-control|set-cookie", name)
        ]
    assert api.request("GET", "head", {"Origin": api.address}).status_code == 200


def test_tokens_are_created_listed_and_revoked_by_command(api, mission, cli, raw):
    token = cli("token", "create", "m", "--agent", "alice").stdout.strip()
    api.with_token(token).post("field/inject", text="x")
    listing = cli("token", "list").stdout
    assert "alice" in listing
    assert token[3:] not in listing + str(raw.hgetall("tracefield:tokens"))
    cli("token", "revoke", listing.splitlines()[1].split()[0])
    api.with_token(token).post("field/inject", 401, text="x")
    assert "--read-only" in cli("token", "create", "m", status=2).stderr


def test_a_token_needs_a_mission_that_exists(tokens):
    with pytest.raises(tracefield.NotFound):
        tokens.create("missing", "a")
    with pytest.raises(tracefield.InvalidInput, match="needs a mission"):
        tokens.create(None, "a")
