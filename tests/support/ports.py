"""Talking to a server's ports below the level of a client library, and reading its metrics."""

import http.client
import socket
import struct

import h2.connection
import h2.events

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


def send_part_of_a_call(server, claimed, sent, headers=None):
    """Sends up to `sent` bytes of a gRPC message, and returns the status that ends the call."""
    connection = h2.connection.H2Connection()
    connection.initiate_connection()
    head = {":method": "POST", ":scheme": "http", ":path": otlp.EXPORT, ":authority": "localhost"}
    head |= {"content-type": "application/grpc", "te": "trailers"} | (headers or {})
    connection.send_headers(1, head.items())
    connection.send_data(1, struct.pack(">?I", False, claimed))
    with connect(server.grpc) as peer:
        while True:
            while size := min(sent, connection.local_flow_control_window(1), 16384):
                connection.send_data(1, bytes(size))
                sent -= size
            peer.sendall(connection.data_to_send())
            data = peer.recv(65536)
            assert data, "the server closed the connection without a status"
            for event in connection.receive_data(data):
                if isinstance(event, h2.events.ResponseReceived):
                    return dict(event.headers)
