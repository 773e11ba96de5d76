"""Pretrained weights, from a stand-in for the hub that runs in this process."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import timm
import torch
from huggingface_hub import try_to_load_from_cache
from safetensors.torch import load_file, save, save_file
from support import boxwright, refusal

COMMIT = "c" * 40


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        server = self.server
        server.requests.append((self.command, self.path, dict(self.headers)))
        if self.path == "/timm/net/resolve/main/model.safetensors":
            tag = f'"{server.sha256}"'
            self.answer(302, {"Location": "/blob", "X-Repo-Commit": COMMIT, "X-Linked-Etag": tag})
        elif self.path != "/blob":
            self.answer(404, {})
        elif "Range" in self.headers:
            start, size = int(self.headers["Range"][6:-1]), len(server.body)
            self.answer(
                206, {"Content-Range": f"bytes {start}-{size - 1}/{size}"}, server.body[start:]
            )
        else:
            self.answer(200, {"ETag": '"of-the-store"'}, server.body)

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: self.server.hangs_up_after])

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def weights():
    return timm.create_model("mobilenetv2_100").state_dict()


@pytest.fixture
def hub(weights):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.body = save(weights)
        server.sha256 = hashlib.sha256(server.body).hexdigest()
        server.requests, server.hangs_up_after = [], None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def train(hub, shapes, tmp_path):
    def run(source="hf:timm/net", status=0, **variables):
        env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path / "home"),
            "HF_HUB_CACHE": "",
            "HUGGINGFACE_HUB_CACHE": "",
            "HF_HUB_OFFLINE": "",
            "HF_TOKEN": "",
            "no_proxy": "127.0.0.1",
        }
        options = ["--size", 32, "--steps", 1, "--lr", 0, "--overwrite", "--weights", source]
        out = ["--out", tmp_path / "run"]
        return boxwright("train", shapes, *out, *options, status=status, env=env | variables).stderr

    return run


def test_weights_arrive_in_the_hubs_cache_and_are_used(train, hub, weights, tmp_path):
    train(HF_TOKEN="secret")
    assert hub.requests[0][2]["Authorization"] == "Bearer secret"
    cached = try_to_load_from_cache("timm/net", "model.safetensors", tmp_path / "home/hub")
    assert load_file(cached).keys() == weights.keys()
    trained = load_file(tmp_path / "run/model.safetensors")
    assert torch.equal(trained["backbone.conv_stem.weight"], weights["conv_stem.weight"])
    hub.requests.clear()
    train()
    assert hub.requests == []


def test_a_broken_download_goes_on_where_it_stopped(train, hub):
    hub.hangs_up_after = 1000
    assert "Run the command again" in train(status=1)
    hub.hangs_up_after = None
    train()
    assert hub.requests[-1][2]["Range"] == "bytes=3000-"


def test_a_corrupt_download_is_thrown_away(train, hub, tmp_path):
    hub.body = hub.body[:-1] + b"x"
    assert "does not match its checksum" in train(status=1)
    assert list(tmp_path.glob("home/hub/*/blobs/*")) == []


def test_training_never_falls_back_to_random_weights(train, hub, tmp_path):
    assert "--weights none" in train(status=1, HF_HUB_OFFLINE="1")
    assert hub.requests == []
    assert "Check the name" in train("hf:timm/other", status=2)
    assert "names no model" in train("hf:../net", status=2)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("model", ["dense_mobilenetv2", "dense_resnet18"])
def test_another_networks_weights_are_refused(model, shapes, tmp_path):
    save_file(timm.create_model("resnet34").state_dict(), tmp_path / "resnet34")
    options = ["--model", model, "--weights", tmp_path / "resnet34", "--out", tmp_path / "run"]
    assert "does not hold timm's" in refusal("train", shapes, *options)
