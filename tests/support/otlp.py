"""The plain values of `model` to and from OTLP bytes, in revisions 1.8, 1.9 and 1.10.

`encode` gives a request's bytes, and `decode` its profiles. `build` gives the protobuf message, for
a test to bend before it is sent. The schema is stated here, apart from the product's .proto files.
"""

import struct
from functools import cache

from google.protobuf import descriptor_pb2, message_factory

from support.model import (
    Entity,
    Line,
    Location,
    Mapping,
    Profile,
    Quantity,
    Resource,
    Sample,
    Scope,
    identity,
    pairs,
    raw,
    text,
)

REVISIONS = ("1.8", "1.9", "1.10")
EXPORT = "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export"

# Each message's fields as name:type, numbered from 1; * is repeated. Strings are declared as
# bytes, because senders put invalid UTF-8 in them.
_PROFILE_HEAD = (
    "sample_type:ValueType samples:Sample* time_unix_nano:fixed64 duration_nano:uint64 "
    "period_type:ValueType period:int64"
)
_PROFILE_TAIL = (
    "profile_id:bytes dropped_attributes_count:uint32 original_payload_format:bytes "
    "original_payload:bytes attribute_indices:int32*"
)
_MESSAGES = {
    "Request": "resource_profiles:ResourceProfiles* dictionary:Dictionary",
    "Response": "partial_success:PartialSuccess",
    "PartialSuccess": "rejected_profiles:int64 error_message:bytes",
    "Dictionary": "mapping_table:Mapping* location_table:Location* function_table:Function* "
    "link_table:Link* string_table:bytes* attribute_table:KeyValueAndUnit* stack_table:Stack*",
    "ResourceProfiles": "resource:Resource scope_profiles:ScopeProfiles* schema_url:bytes",
    "ScopeProfiles": "scope:InstrumentationScope profiles:Profile* schema_url:bytes",
    "Resource": "attributes:KeyValue* dropped_attributes_count:uint32 entity_refs:EntityRef*",
    "EntityRef": "schema_url:bytes type:bytes id_keys:bytes* description_keys:bytes*",
    "InstrumentationScope": "name:bytes version:bytes attributes:KeyValue* "
    "dropped_attributes_count:uint32",
    "Profile": f"{_PROFILE_HEAD} {_PROFILE_TAIL}",
    "Sample": "stack_index:int32 attribute_indices:int32* link_index:int32 values:int64* "
    "timestamps_unix_nano:fixed64*",
    "ValueType": "type_strindex:int32 unit_strindex:int32",
    "Link": "trace_id:bytes span_id:bytes",
    "Mapping": "memory_start:uint64 memory_limit:uint64 file_offset:uint64 "
    "filename_strindex:int32 attribute_indices:int32*",
    "Stack": "location_indices:int32*",
    "Location": "mapping_index:int32 address:uint64 lines:Line* attribute_indices:int32*",
    "Line": "function_index:int32 line:int64 column:int64",
    "Function": "name_strindex:int32 system_name_strindex:int32 filename_strindex:int32 "
    "start_line:int64",
    "KeyValueAndUnit": "key_strindex:int32 value:AnyValue unit_strindex:int32",
    "KeyValue": "key:bytes value:AnyValue key_strindex:int32",
    "AnyValue": "string_value:bytes bool_value:bool int_value:int64 double_value:double "
    "array_value:ArrayValue kvlist_value:KeyValueList bytes_value:bytes "
    "string_value_strindex:int32",
    "ArrayValue": "values:AnyValue*",
    "KeyValueList": "values:KeyValue*",
}
_BEFORE_1_10 = {
    "Sample": "stack_index:int32 values:int64* attribute_indices:int32* link_index:int32 "
    "timestamps_unix_nano:fixed64*"
}
_CHANGES = {
    "1.10": {},
    "1.9": _BEFORE_1_10,
    "1.8": _BEFORE_1_10 | {"Profile": f"{_PROFILE_HEAD} comment_strindices:int32* {_PROFILE_TAIL}"},
}


@cache
def messages(revision="1.10", packed=True):
    """The message classes of a revision, by name. Unpacked ones write one tag for each number."""
    package = f"test_otlp_{revision.replace('.', '_')}_{packed}"
    file = descriptor_pb2.FileDescriptorProto(name=package, package=package, syntax="proto3")
    for name, members in (_MESSAGES | _CHANGES[revision]).items():
        message = file.message_type.add(name=name)
        for number, member in enumerate(members.split(), 1):
            member_name, kind = member.rstrip("*").split(":")
            field = message.field.add(name=member_name, number=number)
            field.label = field.LABEL_REPEATED if member.endswith("*") else field.LABEL_OPTIONAL
            if kind[0].isupper():
                field.type, field.type_name = field.TYPE_MESSAGE, f".{package}.{kind}"
            else:
                field.type = field.Type.Value(f"TYPE_{kind.upper()}")
                if member.endswith("*") and kind != "bytes":
                    field.options.packed = packed
            if name == "AnyValue":
                field.oneof_index = 0
        if name == "AnyValue":
            message.oneof_decl.add(name="value")
    classes = message_factory.GetMessages([file])
    return {name: classes[f"{package}.{name}"] for name in _MESSAGES}


class _Builder:
    def __init__(self, request, references, rng):
        self.request, self.references, self.rng = request, references, rng
        self.known = {}
        self.located = {}  # by object, since stacks mostly share their locations
        self.string("")
        self.entry("attribute", key_strindex=0)
        self.mapping(Mapping())
        self.function(Line())
        self.location(Location())
        self.entry("stack", location_indices=[])
        self.entry("link", trace_id=b"", span_id=b"")

    def index(self, table, key, append):
        entries = getattr(self.request.dictionary, f"{table}_table")
        repeat = self.rng and self.known.get((table, key)) and self.rng.random() < 0.2
        if repeat or (table, key) not in self.known:
            self.known[table, key] = len(entries)
            append(entries)
        return self.known[table, key]

    def entry(self, table, **members):
        return self.index(table, repr(members), lambda entries: entries.add(**members))

    def string(self, string):
        return self.index("string", string, lambda entries: entries.append(raw(string)))

    def value(self, value, references=False):
        if isinstance(value, str) and references and value:
            return {"string_value_strindex": self.string(value)}
        if isinstance(value, str):
            return {"string_value": raw(value)}
        if isinstance(value, list):
            return {"array_value": {"values": [self.value(item, references) for item in value]}}
        if isinstance(value, dict):
            return {"kvlist_value": {"values": self.key_values(value, references)}}
        names = {bool: "bool_value", int: "int_value", float: "double_value", bytes: "bytes_value"}
        return {} if value is None else {names[type(value)]: value}

    def key_values(self, attributes, references):
        return [
            ({"key_strindex": self.string(key)} if references else {"key": raw(key)})
            | {"value": self.value(value, references)}
            for key, value in pairs(attributes)
        ]

    def attribute(self, key, value):
        value, unit = (value.value, value.unit) if isinstance(value, Quantity) else (value, "")
        return self.entry(
            "attribute",
            key_strindex=self.string(key),
            value=self.value(value),
            unit_strindex=self.string(unit),
        )

    def attributes(self, attributes):
        return [self.attribute(key, value) for key, value in pairs(attributes)]

    def mapping(self, mapping):
        return self.entry(
            "mapping",
            memory_start=mapping.memory_start,
            memory_limit=mapping.memory_limit,
            file_offset=mapping.file_offset,
            filename_strindex=self.string(mapping.filename),
            attribute_indices=self.attributes(mapping.attributes),
        )

    def function(self, line):
        return self.entry(
            "function",
            name_strindex=self.string(line.function),
            system_name_strindex=self.string(line.system_name),
            filename_strindex=self.string(line.file),
            start_line=line.start_line,
        )

    def location(self, location):
        if self.rng or id(location) not in self.located:
            index = self.entry(
                "location",
                mapping_index=self.mapping(location.mapping),
                address=location.address,
                lines=[
                    {"function_index": self.function(at), "line": at.line, "column": at.column}
                    for at in location.lines
                ],
                attribute_indices=self.attributes(location.attributes),
            )
            self.located[id(location)] = index, location  # kept alive, or its id could be reused
        return self.located[id(location)][0]

    def sample(self, sample):
        locations = [self.location(location) for location in sample.stack]
        return {
            "stack_index": self.entry("stack", location_indices=locations),
            "attribute_indices": self.attributes(sample.attributes),
            "link_index": self.entry("link", trace_id=sample.trace_id, span_id=sample.span_id),
            "values": sample.values,
            "timestamps_unix_nano": sample.timestamps,
        }

    def value_type(self, names):
        return {"type_strindex": self.string(names[0]), "unit_strindex": self.string(names[1])}

    def resource(self, resource):
        entities = [
            {
                "schema_url": raw(entity.schema_url),
                "type": raw(entity.type),
                "id_keys": list(map(raw, entity.id_keys)),
                "description_keys": list(map(raw, entity.description_keys)),
            }
            for entity in resource.entities
        ]
        members = {
            "attributes": self.key_values(resource.attributes, self.references),
            "dropped_attributes_count": resource.dropped,
            "entity_refs": entities,
        }
        return self.request.resource_profiles.add(
            resource=members if any(members.values()) else None, schema_url=raw(resource.schema_url)
        )

    def scope(self, parent, scope):
        members = {
            "name": raw(scope.name),
            "version": raw(scope.version),
            "attributes": self.key_values(scope.attributes, self.references),
            "dropped_attributes_count": scope.dropped,
        }
        return parent.scope_profiles.add(
            scope=members if any(members.values()) else None, schema_url=raw(scope.schema_url)
        )

    def profile(self, parent, profile):
        parent.profiles.add(
            sample_type=self.value_type(profile.sample_type),
            samples=[self.sample(sample) for sample in profile.samples],
            time_unix_nano=profile.time,
            duration_nano=profile.duration,
            period_type=self.value_type(profile.period_type) if any(profile.period_type) else None,
            period=profile.period,
            profile_id=profile.profile_id,
            dropped_attributes_count=profile.dropped,
            original_payload_format=raw(profile.payload_format),
            original_payload=profile.payload,
            attribute_indices=self.attributes(profile.attributes),
        )


def build(profiles, revision="1.10", *, references=False, packed=True, rng=None):
    """The request message for a profile or a list of them. Neighbours with an equal resource or
    scope share it. `references` moves resource and scope strings into the string table, and `rng`
    (a random.Random) repeats dictionary entries."""
    builder = _Builder(messages(revision, packed)["Request"](), references, rng)
    last_resource = last_scope = None
    for profile in [profiles] if isinstance(profiles, Profile) else profiles:
        if identity(profile.resource) != last_resource:
            resource, last_scope = builder.resource(profile.resource), None
        if identity(profile.scope) != last_scope:
            scope = builder.scope(resource, profile.scope)
        last_resource, last_scope = identity(profile.resource), identity(profile.scope)
        builder.profile(scope, profile)
    return builder.request


def encode(request, revision="1.10", **options):
    """The bytes of profiles (see `build`) or of a message. Bytes stay as they are."""
    if isinstance(request, Profile | list):
        request = build(request, revision, **options)
    return request if isinstance(request, bytes) else request.SerializeToString()


def decode(data, revision="1.10"):
    """The profiles in a request's bytes. All-zero ids read as absent."""
    request = messages(revision)["Request"].FromString(data)
    dictionary = request.dictionary
    strings = [text(string) for string in dictionary.string_table] or [""]

    def value(any_value):
        kind = any_value.WhichOneof("value")
        held = getattr(any_value, kind) if kind else None
        readers = {
            "string_value": text,
            "string_value_strindex": strings.__getitem__,
            "array_value": lambda array: [value(item) for item in array.values],
            "kvlist_value": lambda kvlist: dict(key_values(kvlist.values)),
        }
        return readers[kind](held) if kind in readers else held

    def key_values(entries):
        return [(text(e.key) or strings[e.key_strindex], value(e.value)) for e in entries]

    def as_attributes(found):
        found = [pair for pair in found if pair != ("", None)]
        return dict(found) if len(dict(found)) == len(found) else found

    def attribute(entry):
        held, unit = value(entry.value), strings[entry.unit_strindex]
        return strings[entry.key_strindex], Quantity(held, unit) if unit else held

    table = [attribute(entry) for entry in dictionary.attribute_table] or [("", None)]

    def attributes(message):
        return as_attributes(table[index] for index in message.attribute_indices)

    mappings = [
        Mapping(
            strings[m.filename_strindex],
            m.memory_start,
            m.memory_limit,
            m.file_offset,
            attributes(m),
        )
        for m in dictionary.mapping_table
    ] or [Mapping()]

    def line(at):
        function = dictionary.function_table[at.function_index]
        return Line(
            strings[function.name_strindex],
            strings[function.filename_strindex],
            at.line,
            at.column,
            strings[function.system_name_strindex],
            function.start_line,
        )

    locations = [
        Location(list(map(line, at.lines)), at.address, mappings[at.mapping_index], attributes(at))
        for at in dictionary.location_table
    ]
    stacks = [[locations[i] for i in s.location_indices] for s in dictionary.stack_table] or [[]]
    links = [
        (link.trace_id, link.span_id) if any(link.trace_id + link.span_id) else (b"", b"")
        for link in dictionary.link_table
    ] or [(b"", b"")]

    def sample(s):
        shape = list(s.values), list(s.timestamps_unix_nano)
        return Sample(stacks[s.stack_index], *shape, attributes(s), *links[s.link_index])

    def resource(group):
        sent = group.resource
        entities = [
            Entity(
                text(e.type),
                list(map(text, e.id_keys)),
                list(map(text, e.description_keys)),
                text(e.schema_url),
            )
            for e in sent.entity_refs
        ]
        found = as_attributes(key_values(sent.attributes))
        return Resource(found, sent.dropped_attributes_count, entities, text(group.schema_url))

    def scope(group):
        sent = group.scope
        found = as_attributes(key_values(sent.attributes))
        names = text(sent.name), text(sent.version)
        return Scope(*names, found, sent.dropped_attributes_count, text(group.schema_url))

    def value_type(sent):
        return strings[sent.type_strindex], strings[sent.unit_strindex]

    return [
        Profile(
            samples=list(map(sample, p.samples)),
            resource=resource(resource_group),
            scope=scope(scope_group),
            sample_type=value_type(p.sample_type),
            period_type=value_type(p.period_type),
            period=p.period,
            time=p.time_unix_nano,
            duration=p.duration_nano,
            profile_id=p.profile_id if any(p.profile_id) else b"",
            attributes=attributes(p),
            dropped=p.dropped_attributes_count,
            payload_format=text(p.original_payload_format),
            payload=p.original_payload,
        )
        for resource_group in request.resource_profiles
        for scope_group in resource_group.scope_profiles
        for p in scope_group.profiles
    ]


def frame(*requests):
    """A file of requests, each behind its 4-byte big-endian length."""
    return b"".join(struct.pack(">I", len(data)) + data for data in map(encode, requests))


def unframe(data):
    """The bytes of each request in such a file."""
    requests, at = [], 0
    while at < len(data):
        end = at + 4 + int.from_bytes(data[at : at + 4], "big")
        assert end <= len(data), "the last request is cut short"
        requests.append(data[at + 4 : end])
        at = end
    return requests
