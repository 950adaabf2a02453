"""OTLP messages (see `otlp.build`) to and from their JSON form."""

import base64
import math
import re

from support import otlp
from support.model import raw, text

_HEX = {"profile_id", "trace_id", "span_id"}
_BASE64 = {"bytes_value", "original_payload"}
_NOT_FINITE = {"inf": "Infinity", "-inf": "-Infinity", "nan": "NaN"}
NAMES_OF_1_8 = {"samples": "sample", "lines": "line"}


def camel(name):
    return re.sub(r"_(.)", lambda found: found[1].upper(), name)


def to_plain(message, rename=camel, wide=str, ids=bytes.hex):
    """What json.dumps takes. The functions spell names, 64-bit integers and ids."""

    def one(field, value):
        if field.message_type:
            return to_plain(value, rename, wide, ids)
        if field.name in _HEX:
            return ids(value)
        if isinstance(value, bytes):
            return base64.b64encode(value).decode() if field.name in _BASE64 else text(value)
        if isinstance(value, float):
            return value if math.isfinite(value) else _NOT_FINITE[repr(value)]
        return (
            wide(value) if field.cpp_type in (field.CPPTYPE_INT64, field.CPPTYPE_UINT64) else value
        )

    return {
        rename(field.name): [one(field, item) for item in value]
        if field.label == field.LABEL_REPEATED
        else one(field, value)
        for field, value in message.ListFields()
    }


def to_profiles(plain):
    """The profiles of a request as json.loads gives it. Only the canonical form is taken."""

    def one(field, value):
        if field.message_type:
            return members(field.message_type, value)
        if field.name in _HEX:
            return bytes.fromhex(value)
        if field.type == field.TYPE_BYTES:
            return base64.b64decode(value, validate=True) if field.name in _BASE64 else raw(value)
        if field.cpp_type in (field.CPPTYPE_INT64, field.CPPTYPE_UINT64):
            assert isinstance(value, str)
            return int(value)
        return float(value) if field.type == field.TYPE_DOUBLE else value

    def members(descriptor, found):
        fields = {camel(field.name): field for field in descriptor.fields}
        return {
            fields[name].name: [one(fields[name], item) for item in value]
            if isinstance(value, list)
            else one(fields[name], value)
            for name, value in found.items()
        }

    request = otlp.messages()["Request"]
    return otlp.decode(request(**members(request.DESCRIPTOR, plain)).SerializeToString())
