import http.client
import json
import tempfile
import threading
from urllib.parse import urlencode

import pytest

from farr.app.launch import LocalServer
from farr.app.session import Session
from farr.cli.spelling import command_line


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """Where the server's temporary files go."""
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def start():
    """Starts a real server, on a free port of this machine."""
    running = []

    def started(file=None):
        server = LocalServer(Session(command_line), file)
        thread = threading.Thread(target=server.run, args=([server.listener],))
        thread.start()
        running.append((server, thread))
        return server

    yield started
    for server, thread in running:
        server.worker.cancel()
        server.should_exit = True
        thread.join()


class Client:
    """Sends what the page's script would."""

    def __init__(self, server):
        self.server, self.session = server, server.session

    def send(self, method, path, body=None, headers=(), token=None):
        guard = self.server.guard
        own = {"X-Farr": "part", "X-Farr-Revision": str(self.session.revision)}
        connection = http.client.HTTPConnection(guard.host, timeout=60)
        try:
            address = f"/{guard.token if token is None else token}/{path}"
            connection.request(method, address, body, own | dict(headers))
            response = connection.getresponse()
            response.content = response.read()
            response.text = response.content.decode(errors="replace")
            return response
        finally:
            connection.close()

    def get(self, path):
        response = self.send("GET", path)
        assert response.status == 200, response.text
        return response

    def attempt(self, action, fields=(), **more):
        return self.send("POST", action, urlencode({**dict(fields), **more}, doseq=True))

    def do(self, action, fields=(), **more):
        """Returns the screen that follows."""
        response = self.attempt(action, fields, **more)
        assert response.status == 200, response.text
        return self.get(json.loads(response.text)["next"].partition("#")[0]).text

    def upload(self, name, content, **more):
        return self.send("POST", f"upload?{urlencode({'name': name, **more})}", content)

    def accept(self, label):
        number = max(n for n, offer in self.session.offers.items() if offer.label.startswith(label))
        return self.do("accept", offer=number)


@pytest.fixture
def open_client(start):
    def opened(file=None):
        client = Client(start(file))
        client.get("data")
        return client

    return opened


@pytest.fixture
def open_page(browser, start):
    """A page in Chromium, which must end with no error and no request to anywhere else."""
    complaints, contexts = [], []

    def opened(file=None, width=1280):
        server = start(file)
        context = browser.new_context(viewport={"width": width, "height": 800})
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        contexts.append(context)
        page, origin = context.new_page(), f"http://{server.guard.host}/"
        page.server = server
        page.on("pageerror", complaints.append)
        page.on("dialog", complaints.append)
        page.on("console", lambda m: "status of 4" in m.text or complaints.append(m.text))
        page.on("request", lambda r: origin in r.url or complaints.append(r.url))
        page.goto(server.guard.first_address)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert complaints == []
