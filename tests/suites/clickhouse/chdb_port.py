"""Usage: chdb_port.py FOLDER PORT

Gives chdb, a current ClickHouse that cannot listen, as much of an HTTP port as profstore uses.
External tables become temporary ones.
"""

import gzip
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Lock
from urllib.parse import parse_qsl, urlparse

from chdb.session import Session

folder = Path(sys.argv[1])
session, lock = Session(str(folder / "data")), Lock()


def insert(statement, rows):
    (folder / "rows").write_bytes(rows)
    session.query(f"{statement} FROM INFILE '{folder / 'rows'}' FORMAT RowBinary")


def form_parts(content_type, body):
    boundary = b"\r\n--" + content_type.split("boundary=")[1].encode()
    for part in (b"\r\n" + body).split(boundary)[1:-1]:
        head, _, rows = part.partition(b"\r\n\r\n")
        yield head.split(b'name="')[1].split(b'"')[0].decode(), rows


def answer(parameters, headers, body):
    session.query(f"USE `{parameters.get('database', 'default')}`")
    query = parameters.get("query") or body.decode()
    if headers["Content-Encoding"] == "gzip":
        return insert(query.removesuffix(" FORMAT RowBinary"), gzip.decompress(body))

    is_form = headers["Content-Type"].startswith("multipart")
    for name, rows in form_parts(headers["Content-Type"], body) if is_form else ():
        session.query(f"DROP TEMPORARY TABLE IF EXISTS {name}")
        session.query(f"CREATE TEMPORARY TABLE {name} ({parameters[name + '_structure']})")
        if rows:
            insert(f"INSERT INTO {name}", rows)
    query, _, output = query.partition(" FORMAT ")
    return session.query(query, output or "TSV").bytes()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        parameters = dict(parse_qsl(urlparse(self.path).query))
        try:
            with lock:
                status, reply = 200, answer(parameters, self.headers, body) or b""
        except Exception as error:
            status, reply = 500, str(error).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
