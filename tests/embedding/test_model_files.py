import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tracefield.core.errors import EmbeddingError
from tracefield.embedding.minilm import MiniLM
from tracefield.embedding.model_files import REVISION, TOKENIZER, WEIGHTS, read_model_file

EMBED = "from tracefield.embedding import encoder_for; encoder_for(None).query_vector('text')"


@pytest.fixture(scope="module")
def files():
    return {name: read_model_file(name) for name in (TOKENIZER, WEIGHTS)}


@pytest.fixture
def model_dir(files, tmp_path, monkeypatch):
    (tmp_path / "onnx").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    monkeypatch.setenv("TRACEFIELD_MODEL_DIR", str(tmp_path))
    return tmp_path


@pytest.fixture
def hub(files, tmp_path, monkeypatch):
    """A local hub and an empty cache, for the processes that a test starts."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.requests += 1
            content = server.files.get(self.path.partition(f"/{REVISION}/")[2], b"")
            self.send_response(200 if content else 403)
            self.send_header("X-Repo-Commit", REVISION)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests = dict(files), 0
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        for setting in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN", "TRACEFIELD_MODEL_DIR"):
            monkeypatch.delenv(setting, raising=False)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_the_model_is_downloaded_once_with_progress_on_standard_error(hub, run_python):
    first = run_python(EMBED)
    assert (first.returncode, first.stdout) == (0, ""), first.stderr
    assert f"downloading {WEIGHTS}" in first.stderr
    hub.requests = 0
    second = run_python(EMBED)
    assert (second.returncode, second.stderr, hub.requests) == (0, "", 0)


def test_a_damaged_cache_is_downloaded_again(hub, run_python, files, tmp_path):
    run_python(EMBED)
    (cached,) = tmp_path.rglob("model_quantized.onnx")
    cached.resolve().unlink()
    cached.write_bytes(b"cut short")
    assert run_python(EMBED).returncode == 0
    assert cached.read_bytes() == files[WEIGHTS]


def test_a_failed_download_says_how_to_work_offline(hub, run_python):
    hub.files.clear()
    error = run_python(EMBED).stderr.rpartition("EmbeddingError: ")[2]
    assert error.startswith("cannot download")
    assert "TRACEFIELD_MODEL_DIR" in error


def test_a_model_folder_needs_no_hub(hub, model_dir, run_python):
    assert (run_python(EMBED).returncode, hub.requests) == (0, 0)


def test_other_weights_are_refused(model_dir):
    (model_dir / WEIGHTS).write_bytes(b"another model")
    with pytest.raises(EmbeddingError, match="damaged or belongs to another model"):
        MiniLM().embed(["text"])


def test_a_missing_file_is_named_and_found_once_it_is_there(model_dir, files):
    model = MiniLM()
    (model_dir / TOKENIZER).unlink()
    with pytest.raises(EmbeddingError, match=r"cannot read the model file .*tokenizer\.json"):
        model.embed(["text"])
    (model_dir / TOKENIZER).write_bytes(files[TOKENIZER])
    assert model.embed(["text"]).shape == (1, 384)
