"""Check that an installed `farr`, whose path is the argument, serves the page and answers."""

import subprocess
import sys
from urllib.request import ProxyHandler, Request, build_opener

command = [sys.argv[1], "app", "--no-browser"]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
    try:
        address = server.stdout.readline().split()[-1]

        def fetch(path, body=None, revision=0):
            request = Request(address + path, body, {"X-Farr": "part", "X-Farr-Revision": revision})
            with build_opener(ProxyHandler({})).open(request, timeout=120) as response:
                return response.read().decode()

        assert "fetch(" in fetch("static/app.js")
        assert "Start with your data" in fetch("data")
        fetch("upload?name=small.csv", b"y,x\n1,2\n2,5\n4,6\n5,9\n")
        fetch("ask-question", b"outcome=y&exposure=x", revision=1)
        assert "Linear regression" in fetch("result?result=0")
        print("The page is served.")
    finally:
        server.kill()
