"""pprof files to and from plain values. The schema is stated here, apart from the product's."""

import gzip
from collections import Counter

from google.protobuf import descriptor_pb2, message_factory

from support.model import NOON, SECOND

_INTEGERS = {"int": "TYPE_INT64", "id": "TYPE_UINT64", "bool": "TYPE_BOOL", "text": "TYPE_STRING"}
_MESSAGES = {
    "Profile": "sample_type:ValueType* sample:Sample* mapping:Mapping* location:Location* "
    "function:Function* string_table:text* drop_frames:int keep_frames:int time_nanos:int "
    "duration_nanos:int period_type:ValueType period:int comment:int* default_sample_type:int "
    "doc_url:int",
    "ValueType": "type:int unit:int",
    "Sample": "location_id:id* value:int* label:Label*",
    "Label": "key:int str:int num:int num_unit:int",
    "Mapping": "id:id memory_start:id memory_limit:id file_offset:id filename:int build_id:int "
    "has_functions:bool has_filenames:bool has_line_numbers:bool has_inline_frames:bool",
    "Location": "id:id mapping_id:id address:id line:Line* is_folded:bool",
    "Line": "function_id:id line:int column:int",
    "Function": "id:id name:int system_name:int filename:int start_line:int",
}
_STRINGS = {"type", "unit", "key", "str", "num_unit", "filename", "build_id", "name", "system_name"}
_STRINGS |= {"drop_frames", "keep_frames", "comment", "default_sample_type", "doc_url"}
_REFERENCES = {"location_id": "location", "mapping_id": "mapping", "function_id": "function"}


def _profile_class():
    file = descriptor_pb2.FileDescriptorProto(name="test_pprof", package="pp", syntax="proto3")
    for name, members in _MESSAGES.items():
        fields = file.message_type.add(name=name).field
        for number, member in enumerate(members.split(), 1):
            member_name, kind = member.rstrip("*").split(":")
            fields.add(
                name=member_name,
                number=number,
                label="LABEL_REPEATED" if member.endswith("*") else "LABEL_OPTIONAL",
                type=_INTEGERS.get(kind, "TYPE_MESSAGE"),
                type_name=None if kind in _INTEGERS else f".pp.{kind}",
            )
    return message_factory.GetMessages([file])["pp.Profile"]


Profile = _profile_class()


def build(**members):
    """A Profile message from nested dicts, with strings where the format has their indices."""
    strings = {"": 0}

    def indexed(value):
        if isinstance(value, dict):
            return {name: indexed(member) for name, member in value.items()}
        if isinstance(value, list):
            return list(map(indexed, value))
        return strings.setdefault(value, len(strings)) if isinstance(value, str) else value

    members = indexed(members)
    return Profile(string_table=list(strings), **members)


def meaning(data):
    """A file's header as a dict, and its values summed by stack and labels; both without ids."""
    profile = Profile.FromString(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)
    tables = {
        reference: {entry.id: entry for entry in getattr(profile, table)}
        for reference, table in _REFERENCES.items()
    }
    known = {}

    def resolve(name, value):
        if name in _STRINGS:
            return profile.string_table[value]
        if name in tables:
            if (name, value) not in known:
                known[name, value] = members(tables[name][value], {"id"})
            return known[name, value]
        return members(value) if hasattr(value, "ListFields") else value

    def members(message, without=()):
        return tuple(
            (field.name, tuple(resolve(field.name, item) for item in value))
            if field.label == field.LABEL_REPEATED
            else (field.name, resolve(field.name, value))
            for field, value in message.ListFields()
            if field.name not in without
        )

    values = Counter()
    for sample in profile.sample:
        stack = tuple(resolve("location_id", location) for location in sample.location_id)
        labels = tuple(sorted(map(members, sample.label), key=lambda label: label[0]))
        for column, value in enumerate(sample.value):
            values[stack, labels, column] += value
    header = dict(members(profile, {"sample", "string_table", *_REFERENCES.values()}))
    return header, {key: value for key, value in values.items() if value}


def example(**changes):
    """A profile that uses every field. Its ids are sparse, as the format allows."""
    members = {
        "sample_type": [
            {"type": "contentions", "unit": "count"},
            {"type": "delay", "unit": "nanoseconds"},
            {"type": "apples", "unit": "bushels"},
        ],
        "default_sample_type": "delay",
        "period_type": {"type": "contentions", "unit": "count"},
        "period": 1,
        "time_nanos": NOON,
        "duration_nanos": 10 * SECOND,
        "comment": ["second build", "naïve", "second build"],
        "doc_url": "https://example.com/contention",
        "drop_frames": "runtime\\..*",
        "keep_frames": "runtime\\.main",
        "mapping": [
            {
                "id": 7,
                "memory_start": 0x400000,
                "memory_limit": 0x500000,
                "file_offset": 0x1000,
                "filename": "/bin/app",
                "build_id": "abc/def/ghi",
                "has_functions": True,
                "has_filenames": True,
                "has_line_numbers": True,
                "has_inline_frames": True,
            },
            {"id": 3, "memory_start": 2**63 + 5, "filename": "libc.so.6", "build_id": "00ff00ff"},
        ],
        "function": [
            {"id": 10**12, "name": "main", "filename": "main.go", "start_line": 3},
            {"id": 2, "name": "lock", "system_name": "_Z4lockv", "filename": "lock.cc"},
            {"id": 5, "name": "spin"},
        ],
        "location": [
            {
                "id": 1,
                "mapping_id": 7,
                "address": 0x401000,
                "line": [{"function_id": 10**12, "line": 4, "column": 9}],
            },
            {
                "id": 2**63,
                "mapping_id": 7,
                "address": 0x402000,
                "is_folded": True,
                "line": [{"function_id": 5, "line": 90}, {"function_id": 2, "line": 12}],
            },
            {"id": 4, "mapping_id": 3, "address": 2**63 + 77},
            {"id": 5, "mapping_id": 3, "address": 2**63 + 99, "line": [{"function_id": 5}]},
            {"id": 6, "line": [{"function_id": 2}]},
        ],
        "sample": [
            {"location_id": [4, 2**63, 1], "value": [3, 3000, 0]},
            {"location_id": [5, 6, 1], "value": [0, 0, -4]},
            {"location_id": [], "value": [1, 10, 1]},
            {
                "location_id": [2**63, 1],
                "value": [2, 500, 1],
                "label": [
                    {"key": "tag", "str": "z"},
                    {"key": "tag", "str": "a"},
                    {"key": "bytes", "num": 4096, "num_unit": "bytes"},
                    {"key": "retries", "num": -2},
                    {"key": "waited", "num": 0, "num_unit": "seconds"},
                    {"key": "trace_id", "str": "0af7651916cd43dd8448eb211c80319c"},
                    {"key": "span_id", "str": "b7ad6b7169203331"},
                ],
            },
        ],
    }
    return build(**members | changes)
