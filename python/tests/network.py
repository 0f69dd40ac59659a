"""A proxy on loopback with the faults that test/e2e/lost-answers.json describes."""

import json
import math
import threading
from collections import Counter
from contextlib import suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Network(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, service, faults):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.service = urlsplit(service).netloc
        self.faults = faults
        self.counts = Counter()
        self.keys = []
        self.held = []
        self.ended = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def __exit__(self, *_):
        self.ended.set()
        self.shutdown()
        self.server_close()

    def letters(self):
        distinct = list(dict.fromkeys(self.keys))
        return "".join("abcdefgh"[distinct.index(key)] for key in self.keys if key)

    def fault_for(self, path):
        for fault in self.faults:
            if path.startswith(fault["path"]):
                self.counts[fault["path"]] += 1
                if 0 < self.counts[fault["path"]] - fault.get("after", 0) <= fault.get("times", math.inf):
                    return fault
        return {"do": None}


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        network = self.server
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        kept = {name: self.headers[name] for name in ("authorization", "content-type", "idempotency-key")}

        def forward():
            connection = HTTPConnection(network.service)
            connection.request(self.command, self.path, sent or None, {name: v for name, v in kept.items() if v})
            response = connection.getresponse()
            answer = response.status, response.read()
            connection.close()
            return answer

        if self.path.startswith("/v1/authorize"):
            network.keys.append(kept["idempotency-key"])
        fault = network.fault_for(self.path)
        if fault["do"] == "hold":
            network.held.append(forward)
            return
        status, body = forward()
        match fault["do"]:
            case "drop":
                return
            case "silence":
                network.ended.wait()
                return
            case "stall":
                body = b"{"
            case "truncate":
                body = body[:-20]
            case "change":
                body = json.dumps({**json.loads(body), **fault["set"]}).encode()
            case "reply":
                status, body = fault["status"], fault["body"].encode() if "body" in fault else body
        with suppress(OSError):
            self.send_response(status)
            for name, value in fault.get("headers", {}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)
            # It trickles, which no timeout of a single read would end.
            while fault["do"] == "stall" and not network.ended.wait(0.05):
                self.wfile.write(b" ")

    do_GET = do_POST = do_DELETE = serve

    def log_message(self, *_):
        pass
