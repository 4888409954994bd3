"""The issue and pull request endpoints of GitHub's REST API, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit


class FakeGitHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.environment = {
            "GITHUB_API_URL": self.url,
            "GITHUB_REPOSITORY": "owner/repo",
            "GITHUB_TOKEN": "dummy-token",
        }
        self.items = []
        self.refusals = []
        """(status, headers, message) for the next requests."""
        self.fail_after_next_write = False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add(self, **fields):
        number = len(self.items) + 1
        self.items.append({"number": number, "state": "open", "html_url": f"/{number}"} | fields)
        return self.items[-1]


class Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        server, url = self.server, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        collection, _, number = url.path.removeprefix("/repos/owner/repo/").partition("/")
        if self.headers.get("Authorization") != "Bearer dummy-token":
            return self.reply(401, {"message": "Bad credentials"})
        if server.refusals:
            status, headers, message = server.refusals.pop(0)
            return self.reply(status, {"message": message}, headers)
        if self.command == "GET":
            return self.listing(collection, url)
        if len(body["body"]) > 65536 or len(body["title"]) > 256:
            return self.reply(422, {"message": "Validation Failed"})
        if self.command == "PATCH":
            server.items[int(number) - 1] |= body
            return self.reply(200, server.items[int(number) - 1])
        item = server.add(**body, **({"pull_request": {}} if collection == "pulls" else {}))
        failing, server.fail_after_next_write = server.fail_after_next_write, False
        return self.reply(500, {}) if failing else self.reply(201, item)

    do_GET = do_POST = do_PATCH = handle_any

    def listing(self, collection, url):
        query = dict(parse_qsl(url.query))
        items = [i for i in self.server.items if query.get("state", "open") in ("all", i["state"])]
        if collection == "pulls":
            items = [i for i in items if f"owner:{i.get('head')}" == query["head"]]
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        following = f"{self.server.url}{url.path}?{urlencode(query | {'page': page + 1})}"
        headers = {"Link": f'<{following}>; rel="next"'} if len(items) > size * page else {}
        self.reply(200, items[size * (page - 1) : size * page], headers)

    def reply(self, status, document, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *_):
        pass
