import os
import subprocess
import sys
from pathlib import Path

import schemathesis

from tracefield.client.field import Field

SETTINGS = """
[parameters]
"path.mission" = "m"
"""


def test_the_document_is_valid_and_repeats_the_operations_own_declaration(api):
    document = api.get("/openapi.json")
    schemathesis.openapi.from_dict(document).validate()
    query = document["paths"]["/v1/missions/{mission}/field/query"]["post"]
    body = query["requestBody"]["content"]["application/json"]["schema"]
    assert query["summary"] == Field.query.__doc__.splitlines()[0]
    assert body["required"] == ["text"]
    assert body["properties"]["top_k"] == {"type": "integer", "default": 10}
    assert "path" not in {
        parameter["name"]
        for methods in document["paths"].values()
        for operation in methods.values()
        for parameter in operation["parameters"]
    }


def test_schemathesis_finds_no_server_error_and_no_reply_off_the_schema(api, mission, tmp_path):
    mission.medium.add_edge("0", "1")
    mission.medium.deposit("0", "a", trace_type="belief", proposition="it is here")
    mission.field.query("the goal", "a")
    mission.claims.acquire("0", "a")
    (tmp_path / "schemathesis.toml").write_text(SETTINGS)

    def run(*selection):
        done = subprocess.run(
            [
                *(Path(sys.executable).with_name("schemathesis"), "run"),
                *(f"{api.address}/openapi.json", "-H", f"Authorization: Bearer {api.token}"),
                *("--checks", "not_a_server_error,response_schema_conformance"),
                *("--phases", "fuzzing", "--seed", "1", "--generation-database", "none"),
                *("--max-examples", os.environ.get("TRACEFIELD_FUZZ_EXAMPLES", "10")),
                *selection,
            ],
            cwd=tmp_path,
            env=os.environ | {"no_proxy": "127.0.0.1"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout[-6000:] + done.stderr

    # A stream never ends, and once the mission has, every write would be refused at the door.
    endings = "post_complete|delete_mission"
    run("--exclude-operation-id-regex", f"get_watch|{endings}")
    assert mission.seq > 20
    assert mission.verify().ok
    run("--include-operation-id-regex", endings)
