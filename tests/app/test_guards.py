"""Patient data stays put."""

import signal
import socket
import subprocess
import sys
import urllib.request

import pytest

from farr.app import server

TABLE = b"y,x\n1,2\n2,5\n4,6\n5,9\n"


def test_it_listens_on_this_machine_alone(start):
    listener = start().listener
    assert (listener.family, listener.getsockname()[0]) == (socket.AF_INET, "127.0.0.1")


@pytest.mark.parametrize("path", ["data", "static/app.js", "download?as=toml", "progress"])
def test_every_address_needs_the_token_the_host_and_the_origin(open_client, path):
    client = open_client("example:bp_age")
    assert client.send("GET", path).status == 200
    for token in ("", "wrong", client.server.guard.token[:-1], "%C3%A9"):
        assert client.send("GET", path, token=token).status == 403
    for headers in ({"Host": "other.invalid"}, {"Origin": "http://other.invalid"}):
        assert client.send("GET", path, headers=headers).status == 403
    assert client.send("POST", "undo", "", {"Origin": "null"}).status == 403
    assert client.session.state.file is not None


def test_the_browsers_first_address_works_once(open_client):
    client = open_client()
    first = client.server.guard.first_address.split("/")[-2]
    assert client.send("GET", "", token=first).getheader("Location") == client.server.guard.address
    assert client.send("GET", "", token=first).status == 403


def test_nothing_is_cached_framed_or_loaded_from_elsewhere(open_client):
    response = open_client().get("data")
    assert response.getheader("Cache-Control") == "no-store"
    assert "default-src 'none'" in response.getheader("Content-Security-Policy")
    assert "frame-ancestors 'none'" in response.getheader("Content-Security-Policy")


def test_an_upload_leaves_no_copy_even_if_it_cannot_be_read(open_client, temporary):
    client = open_client()
    for name, content in {
        "bad.xlsx": b"no workbook",
        "empty.csv": b"",
        "old.csv": b"a\n\xe9",
    }.items():
        assert f"<p>{name} " in client.upload(name, content).text
    assert client.upload("good.csv", TABLE).status == 200
    client.do("ask-question", outcome="y", exposure="x")
    assert 'read.csv("good.csv"' in client.get("result-code?result=0").text.replace("&#34;", '"')
    assert list(temporary.iterdir()) == []


def test_an_upload_past_the_limit_is_refused(open_client, monkeypatch):
    monkeypatch.setattr(server, "MOST_UPLOAD_BYTES", len(TABLE) - 1)
    client = open_client()
    for body in (TABLE, iter([TABLE])):  # the second has no stated length
        response = client.upload("long.csv", body)
        assert (response.status, "farr app FILE" in response.text) == (413, True)
    assert client.session.state.file is None


@pytest.mark.parametrize("name", ["../x.csv", "a\\b.csv", "", "..", "example:cohort", "a\nb.csv"])
def test_an_uploads_name_cannot_be_a_path(open_client, temporary, name):
    assert open_client().upload(name, TABLE).status == 422
    assert list(temporary.parent.rglob("*.csv")) == []


def test_an_uploaded_study_cannot_read_a_file_that_was_not_given(open_client, tmp_path):
    (private := tmp_path / "private.csv").write_bytes(TABLE)
    client = open_client()
    study = f"version = 1\ndata = '{private}'\n[[question]]\noutcome = 'y'\nexposure = 'x'\n"
    assert client.upload("study.toml", study.encode()).status == 200
    assert client.session.state.file is None
    for path in ("result?result=0", "download?as=html", "participants"):
        assert client.send("GET", path).status == 422
    assert client.attempt("open-example", name=str(private)).status == 422

    client = open_client("example:cohort")
    asked = {"function": "validate", "formula": "died ~ age", "new": str(private)}
    assert "Add it" in client.attempt("ask-operation", asked).text
    assert client.attempt("ask-operation", function="run", study=str(private)).status == 422
    assert client.attempt("ask-operation", function="write", path=str(private)).status == 422
    assert client.send("GET", "static/../server.py").status == 404


def test_a_form_from_before_the_last_change_is_refused(open_client):
    client = open_client("example:bp_age")
    response = client.send("POST", "undo", "", {"X-Farr-Revision": "0"})
    assert "another tab" in response.text
    assert client.session.state.file is not None


def test_ctrl_c_asks_again_if_work_is_not_saved(open_client, capsys):
    client = open_client("example:bp_age")
    client.do("ask-question", outcome="BP", exposure="Age")
    client.server.handle_exit(signal.SIGINT, None)
    assert (client.server.should_exit, "not saved" in capsys.readouterr().err) == (False, True)
    client.server.handle_exit(signal.SIGINT, None)
    assert client.server.should_exit


@pytest.mark.skipif(sys.platform == "win32", reason="no SIGINT")
def test_the_command_serves_the_page_and_stops_quietly():
    command = [sys.executable, "-m", "farr", "app", "example:bp_age", "--no-browser"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            address = process.stdout.readline().split()[-1]
            request = urllib.request.Request(f"{address}data", headers={"X-Farr": "screen"})
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as page:
                assert b"20 rows" in page.read()
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == ("", 0)


def test_the_command_names_a_missing_file_and_a_port_in_use(run, start):
    assert "There is no file" in run("app", "absent.csv", "--no-browser").stderr
    port = start().listener.getsockname()[1]
    assert "Choose another" in run("app", "--port", port, "--no-browser").stderr
