"""Audio in rclone's S3 server and on a web server, both on loopback."""

import http.client
import os
import re
import shutil
import subprocess
from collections import Counter
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from scans import MODEL, assert_same, scan
from sounds import run, scene, write

import harken
from harken.audio import remote
from harken.audio.source import open_source
from harken.audio.url import is_url, without_secrets
from harken.survey.store import SurveyStore

s3fs = pytest.importorskip("s3fs")

KEY, SECRET = "dummy-key", "hunter2"


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


class Unreliable(BaseHTTPRequestHandler):
    """Stands before the S3 server. `fault(path, attempt)` gives an HTTP status, "cut" or None."""

    def do_GET(self):
        self.server.asked[self.path] += 1
        fault = self.server.fault(self.path, self.server.asked[self.path])
        if isinstance(fault, int):
            self.send_error(fault)
            return
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream)
        upstream.request(self.command, self.path, headers=dict(self.headers))
        answer = upstream.getresponse()
        body = answer.read()
        upstream.close()
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault else body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("AWS_", "FSSPEC_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    settings = {
        "ACCESS_KEY_ID": KEY,
        "SECRET_ACCESS_KEY": SECRET,
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": str(tmp_path / "none"),
        "SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
        "MAX_ATTEMPTS": "1",
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setattr(remote, "PAUSES_S", [0, 0])


@pytest.fixture
def s3(tmp_path, monkeypatch):
    """Each folder in `tmp_path` is a bucket."""
    if not shutil.which("rclone"):
        pytest.skip("needs rclone on the PATH, as an S3 server")
    options = "--addr", "127.0.0.1:0", "--auth-key", f"{KEY},{SECRET}", "--dir-cache-time", "0s"
    command = ["rclone", "serve", "s3", tmp_path, *options, "--config", "", "--etag-hash", ""]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as rclone, serving(Unreliable) as front:
        try:
            ports = (re.search(r"127\.0\.0\.1:(\d+)", line) for line in rclone.stderr)
            front.upstream = int(next(filter(None, ports))[1])
            front.asked, front.fault = Counter(), lambda *_: None
            monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{front.server_port}")
            s3fs.S3FileSystem.clear_instance_cache()
            yield front
        finally:
            rclone.kill()


def test_s3_gives_the_local_result_through_pages_and_faults(
    scanned, audio, s3, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(remote, "PAGE_KEYS", 5)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    monkeypatch.setattr("tempfile.tempdir", None)
    (tmp_path / "scratch").mkdir()
    s3.fault = lambda path, attempt: ("cut" if "site1/" in path else 503) if attempt == 1 else None
    survey = tmp_path / "survey"
    scan("s3://audio", survey)
    assert_same(survey, scanned / "survey")
    assert sum("continuation-token" in path for path in s3.asked) == 2
    assert min(s3.asked.values()) > 1
    assert not any((tmp_path / "scratch").glob("harken-*"))

    s3.fault = lambda path, _: 403 if "locked" in path and "?" not in path else None
    for name in "é 1+1#?.flac", "locked.wav":
        write(audio / "site0" / name, scene(3, [(1, "hoot")], len(name) + 20))
    again = run(capsys, "scan", "s3://audio/", "--model", MODEL, "--out", survey, "--workers", 1)
    assert (again.code, "12 scanned before" in again.out, "1 done" in again.out) == (3, True, True)
    assert "cannot be fetched (access was refused)" in again.out


def test_s3_is_listed_as_a_drive_is_and_faults_get_one_line(audio, s3, tmp_path, monkeypatch):
    for name in ".Trashes/1/a.wav", ".Trashes/b.wav", "._c.wav", "d.w4v", "notes.txt", "site0b/e.wav":
        (audio / name).parent.mkdir(parents=True, exist_ok=True)
        (audio / name).write_bytes(b"x")

    def listed(source):
        return {found.name: found.skip or found.size for found in open_source(source).files()}

    for inner in "", "/site0", "/site0/20240501_000000.wav":
        assert listed(f"s3://audio{inner}") == listed(f"{audio}{inner}")
    source = open_source("s3://audio/site0")
    found = next(source.files())
    assert source.fingerprint(found.path) == open_source(audio).fingerprint(str(tmp_path / found.path))

    for url, message in ("s3://audio/nothing", "holds no audio"), ("s3://nothing", "it was not found"):
        with pytest.raises(harken.HarkenError, match=message):
            scan(url, tmp_path / "survey")
    s3.fault = lambda *_: 500
    with pytest.raises(harken.HarkenError, match="s3://audio/site0 cannot be read"):
        source.check()
    s3.fault = lambda *_: None
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    s3fs.S3FileSystem.clear_instance_cache()
    with pytest.raises(harken.HarkenError, match="access was refused"):
        scan("s3://audio", tmp_path / "survey")
    assert not (tmp_path / "survey").exists()


def test_secrets_in_a_url_are_neither_stored_nor_shown(scanned, tmp_path, capfd):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    survey, said = tmp_path / "survey", []
    with serving(partial(Quiet, directory=scanned / "audio")) as server:
        url = f"http://ana:{SECRET}@127.0.0.1:{server.server_port}"
        for source, out, code in (
            (url, survey, 0),
            (f"{url}/site0/20240501_000000.wav?signature={SECRET}", tmp_path / "one", 0),
            (f"{url}/missing.wav?signature={SECRET}", tmp_path / "none", 1),
            (f"s3://{KEY}:{SECRET}/1@audio", tmp_path / "none", 2),
            (f"nothing://ana:{SECRET}@127.0.0.1/audio", tmp_path / "none", 1),
        ):
            said.append(run(capfd, "scan", source, "--model", MODEL, "--out", out, "--workers", 1))
            assert said[-1].code == code, said[-1]
        said.append(run(capfd, "inspect", url, "--out", tmp_path / "files.csv"))
        assert "Only `harken scan` reads" in said[-1].err
    assert SurveyStore(survey).settings.audio == f"http://127.0.0.1:{server.server_port}"
    assert harken.export(survey, what="files")["status"].tolist() == ["done"] * 12
    assert harken.export(tmp_path / "one", what="files")["path"].tolist() == ["20240501_000000.wav"]
    assert SECRET not in repr(said)
    assert not any(SECRET.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())

    with pytest.raises(harken.HarkenError, match="give `audio` with their folder"):
        harken.export(survey, what="clips", out=tmp_path / "clips")
    assert len(harken.export(survey, what="clips", out=tmp_path / "clips", audio=scanned / "audio", best=1))


def test_urls_are_told_from_paths_and_lose_their_secrets():
    assert all(map(is_url, ["s3://a/b", Path("s3://a/b"), "zip::gs://a"]))
    assert not any(map(is_url, ["C:/audio", "C:\\audio", "audio/s3://", "05:00/a.wav"]))
    assert without_secrets("sftp://ana:a/b@c@host:22/audio/") == "sftp://host:22/audio"
    assert without_secrets("https://token@host/a.wav?sig=1#x") == "https://host/a.wav"
    for login in "", "ana:a?b@":
        assert without_secrets(f"https://{login}host:443/a?user=ana@marsh&sig=1") == "https://host:443/a"
    assert without_secrets("s3://bucket/ana@marsh") == "s3://bucket/ana@marsh"
