import traceback

import pytest

import tracefield
from tests.support.servers import RedisServer, free_port
from tracefield import InvalidInput, TracefieldError


@pytest.mark.parametrize(
    "form",
    [
        "unix://:p@ss{folder}/hunter2#rd@{folder}/sock",
        "unix://:p@ss{folder}/hunter2?rd@{folder}/sock",
        "unix://:p@{folder}/hunter2@{folder}/sock",
        "unix://:p{folder}/hunter2@{folder}/sock",
        "redis://:p@127.0.0.1:{port}/hunter2@127.0.0.1:{port}",
        "redis://:p@127.0.0.1:{port}#hunter2@127.0.0.1:{port}",
        "redis://:p@127.0.0.1:{port}?hunter2@127.0.0.1:{port}",
    ],
)
def test_a_password_that_would_be_read_as_the_address_is_refused(form, tmp_path):
    url = form.format(folder=tmp_path, port=free_port())
    with pytest.raises(InvalidInput, match="percent-encode") as caught:
        tracefield.connect(url, patience_seconds=0)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_the_password_of_a_tls_key_is_not_shown():
    url = f"rediss://127.0.0.1:{free_port()}?ssl_password=a@hunter2"
    with pytest.raises(TracefieldError) as caught:
        tracefield.connect(url, patience_seconds=0)
    assert "hunter2" not in str(caught.value)


def test_an_at_sign_that_can_be_read_only_one_way_needs_no_escape():
    with RedisServer(tcp=True, requirepass="p@ss") as server:
        (link := server.folder / "user@1000.sock").symlink_to(server.socket)
        for url in (
            f"redis://:p@ss@127.0.0.1:{server.port}",
            f"{server.url}?password=p@ss",
            f"unix://:p@ss@{link}",
            f"unix://{link}?password=p@ss",
        ):
            with tracefield.connect(url) as client:
                assert client.missions() == []
