"""A conda channel and a CRAN on loopback, with tiny made-up packages."""

import gzip
import hashlib
import io
import json
import re
import tarfile
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from pacebridge.rbridge.packages import SPECS


def archive(files, compression):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}") as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(text), 0o755
            tar.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


class Repositories(ThreadingHTTPServer):
    """`faults[NAME]` lists how the next requests for a file of that name go wrong."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.channel, self.cran = f"{self.url}/forge", f"{self.url}/cran"
        self.files, self.faults, self.asked = {}, defaultdict(list), []
        self.closing = threading.Event()
        self.files["/forge/noarch/repodata.json"] = b'{"info": {"subdir": "noarch"}}'

    def stock(self, platform, without=(), needs=None, rscript=""):
        """A package for each of our specs. `needs` gives some of them dependencies."""
        listed = {}
        for name, version in (re.match(r"(\S+) >?=?(\d+\.\d+)", spec).groups() for spec in SPECS):
            if name in without:
                continue
            about = {"name": name, "version": version, "build": "0", "build_number": 0}
            about |= {"subdir": platform, "depends": (needs or {}).get(name, [])}
            cased = {"r-mass": "MASS", "r-lmertest": "lmerTest"}.get(name, name.removeprefix("r-"))
            path = "bin/Rscript" if name == "r-base" else f"lib/R/library/{cased}/Meta/made-up"
            paths = {"paths_version": 1, "paths": [{"_path": path, "path_type": "hardlink"}]}
            info = {"info/index.json": json.dumps(about), "info/paths.json": json.dumps(paths)}
            body = archive(info | {path: rscript if name == "r-base" else name}, "bz2")
            file = f"{name}-{version}-0.tar.bz2"
            self.files[f"/forge/{platform}/{file}"] = body
            listed[file] = about | {"sha256": hashlib.sha256(body).hexdigest(), "size": len(body)}
        index = {"info": {"subdir": platform}, "packages": listed}
        self.files[f"/forge/{platform}/repodata.json"] = json.dumps(index).encode()

    def stock_cran(self, **more_description):
        entries = []
        for name, more in more_description.items():
            heading = f"Package: {name}\nVersion: 1.0-2\n"
            files = {f"{name}/DESCRIPTION": heading + more, f"{name}/NAMESPACE": ""}
            body = self.files[f"/cran/src/contrib/{name}_1.0-2.tar.gz"] = archive(files, "gz")
            entries.append(f"{heading}MD5sum: {hashlib.md5(body).hexdigest()}\n")
        self.files["/cran/src/contrib/PACKAGES.gz"] = gzip.compress("\n".join(entries).encode())

    def downloads(self):
        return [path.rpartition("/")[2] for path in self.asked if path.endswith(".tar.bz2")]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        path = urlsplit(self.path).path  # a proxy is sent the whole URL
        body, faults = self.server.files.get(path), self.server.faults[path.rpartition("/")[2]]
        fault = faults.pop(0) if faults else None
        if body is None or fault == "busy":
            self.send_error(404 if body is None else 503)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "HEAD":
            return
        if fault == "slow":
            for start in range(0, len(body), step := len(body) // 30):
                self.wfile.write(body[start : start + step])
                time.sleep(0.05)
        elif fault in ("cut", "stall"):
            self.wfile.write(body[:10])
            self.server.closing.wait(None if fault == "stall" else 0)
        else:
            self.wfile.write(body[::-1] if fault == "corrupt" else body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
