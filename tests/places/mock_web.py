"""A web server on loopback that misbehaves on request, and speaks the part of the Hub's protocol that is used."""

import json
import re
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

COMMIT = "1234567890abcdef" * 2 + "12345678"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def reply(self, status, body=b"", sent=None, **headers):
        """Sends only `sent` bytes of the body, if that is given, and then hangs up."""
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body[:sent])
        self.close_connection = sent is not None

    def asked_range(self):
        return tuple(map(int, re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"]).groups()))

    def send_range(self, data, first, last, status=206, **headers):
        self.reply(status, data[first : last + 1], Content_Range=f"bytes {first}-{last}/{len(data)}", **headers)

    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        if not self.server.interfere(self):
            self.server.answer(self, unquote(urlsplit(self.path).path))


class Web(ThreadingHTTPServer):
    """Serves the current folder. `interfere` sees each request first, and returns True if it has answered."""

    request_queue_size = 256

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' * bool(certificate)}://127.0.0.1:{self.server_port}"
        self.requests = []
        self.interfere = lambda handler: False
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        pass  # a client that hangs up

    def answer(self, handler, path):
        file = Path(path[1:])
        if file.is_file():
            handler.send_range(file.read_bytes(), *handler.asked_range(), ETag='"first"')
        else:
            handler.reply(404)


class Hub(Web):
    """The folder `model` is org/name. Its files are behind redirects to `cdn`, and its listing has two to a page."""

    def __init__(self, cdn):
        super().__init__()
        self.cdn = cdn

    def answer(self, handler, path):
        if path in ("/api/models/org/name/revision/main", "/api/models/org/name/revision/refs/pr/1"):
            handler.reply(200, json.dumps({"sha": COMMIT}).encode())
        elif path.startswith("/api/models/org/name/revision/"):
            handler.reply(404, X_Error_Code="RevisionNotFound")
        elif path == f"/api/models/org/name/tree/{COMMIT}":
            start = int(urlsplit(handler.path).query or 0)
            files = [
                {"type": "file", "path": each.name, "size": each.stat().st_size}
                for each in sorted(Path("model").iterdir())
            ]
            link = {"Link": f'<{self.url}{path}?{start + 2}>; rel="next"'} if files[start + 2 :] else {}
            handler.reply(200, json.dumps(files[start : start + 2]).encode(), **link)
        elif path.startswith(f"/org/name/resolve/{COMMIT}/"):
            handler.reply(302, Location=f"{self.cdn.url}/model/{Path(path).name}?signature={len(self.requests)}")
        else:
            handler.reply(404 if "/org/name/" in path else 401)
