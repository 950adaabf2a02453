"""What gRPC and protobuf libraries hide: raw calls, compression and hand-made fields."""

import gzip
import socket
import struct
import zlib
from urllib.parse import unquote

import crc32c
import grpc
import h2.config
import h2.connection
import h2.events
import snappy
import zstandard

from support import otlp
from support.product import PATIENCE, Reply


def _snappy_framed(data):
    """The framing format, by hand: that of Debian 12's python3-snappy fails on Python 3.11."""
    chunks = [b"\xff\x06\0\0sNaPpY"]
    for at in range(0, len(data), 65536):
        piece = data[at : at + 65536]
        crc = crc32c.crc32c(piece)
        body = struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)
        body += snappy.compress(piece)
        chunks.append(struct.pack("<I", len(body) << 8) + body)
    return b"".join(chunks)


def _zstd_streamed(data):
    """As Go senders write it: the frame does not state its size."""
    compressor = zstandard.ZstdCompressor().compressobj()
    return compressor.compress(data) + compressor.flush()


# By their names in grpc-encoding.
COMPRESSORS = {
    "gzip": lambda data: gzip.compress(data, 1),
    "deflate": lambda data: zlib.compress(data, 1),
    "zstd": _zstd_streamed,
    "snappy": _snappy_framed,
}

_CODES = {code.value[0]: code.name for code in grpc.StatusCode}


def call(address, message, *, encoding=None, headers=(), path=otlp.EXPORT):
    """One gRPC call on a new HTTP/2 connection. `message` goes as it is, marked as compressed if
    there is an `encoding`; None sends no message. Returns the Reply and the response's headers."""
    host, port = address.rsplit(":", 1)
    settings = h2.config.H2Configuration(header_encoding="utf-8")
    connection = h2.connection.H2Connection(settings)
    connection.initiate_connection()
    fixed = {":method": "POST", ":scheme": "http", ":path": path, ":authority": address}
    fixed |= {"content-type": "application/grpc", "te": "trailers"}
    fixed |= {"grpc-encoding": encoding} if encoding else {}
    connection.send_headers(1, [*fixed.items(), *headers], end_stream=message is None)
    unsent = memoryview(
        b"" if message is None else struct.pack(">?I", bool(encoding), len(message)) + message
    )
    received, body = {}, b""
    with socket.create_connection((host, int(port)), PATIENCE) as peer:
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while "grpc-status" not in received:
            while unsent and (window := connection.local_flow_control_window(1)) > 0:
                size = min(window, connection.max_outbound_frame_size)
                connection.send_data(1, bytes(unsent[:size]), end_stream=size >= len(unsent))
                unsent = unsent[size:]
            peer.sendall(connection.data_to_send())
            data = peer.recv(65536)
            assert data, "the server closed the connection without a status"
            for event in connection.receive_data(data):
                if isinstance(event, h2.events.ResponseReceived | h2.events.TrailersReceived):
                    received |= dict(event.headers)
                elif isinstance(event, h2.events.DataReceived):
                    body += event.data
    code = _CODES[int(received["grpc-status"])]
    if code == "OK":
        return Reply.parse(body[5:]), received
    return Reply(code, 0, unquote(received.get("grpc-message", ""))), received


def varint(number, width=0):
    """`width` pads it with empty groups to that many bytes."""
    number %= 2**64
    groups = [number >> shift & 127 for shift in range(0, max(number.bit_length(), 1), 7)]
    groups += [0] * (width - len(groups))
    return bytes([group | 128 for group in groups[:-1]] + groups[-1:])


def field(number, value, width=0):
    """A varint field for an int, and a length-delimited one for bytes."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value, width)
    return varint(number << 3 | 2) + varint(len(value), width) + value


def nested_value(depth, kind=list):
    """An AnyValue that holds 1 inside `depth` arrays, or key-value lists if `kind` is dict."""
    numbers = (1, 5) if kind is list else (2, 1, 6)
    parts = [field(3, 1)]
    size = len(parts[0])
    for number in numbers * depth:
        parts.append(varint(number << 3 | 2) + varint(size))
        size += len(parts[-1])
    return b"".join(reversed(parts))
