"""Talking to a server's ports below the level of a client library, and reading its metrics."""

import http.client
import socket

from support import otlp
from support.product import PATIENCE, Response

OTLP_PATH = "/v1development/profiles"
PROTOBUF = {"Content-Type": "application/x-protobuf"}


def post(server, request, headers=None):
    """Sends profiles, a message or bytes over OTLP/HTTP."""
    return server.request("POST", OTLP_PATH, otlp.encode(request), PROTOBUF | (headers or {}))


def connect(address):
    return socket.create_connection(("127.0.0.1", int(address.rsplit(":", 1)[1])), PATIENCE)


def begin(server, method, path, headers=None):
    """A socket on which the head of an HTTP request has been sent."""
    fields = {"Host": "localhost"} | (headers or {})
    lines = [f"{method} {path} HTTP/1.1", *(f"{name}: {value}" for name, value in fields.items())]
    peer = connect(server.http)
    peer.sendall("\r\n".join([*lines, "", ""]).encode())
    return peer


def receive(peer):
    with http.client.HTTPResponse(peer) as response:
        response.begin()
        return Response(response.status, response.headers, response.read())


def is_closed(peer):
    """Reads to the end of the connection. Times out if there is none."""
    try:
        while peer.recv(1 << 20):
            pass
    except ConnectionResetError:
        pass
    return True


def metrics(server):
    """By the name and labels as they are written."""
    lines = server.get("/metrics").body.decode().splitlines()
    pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {name: float(value) for name, value in pairs}
