"""What needs the published `opentelemetry-proto` package, in its own Python environment.

published.py schema                    its descriptors, as a FileDescriptorSet
published.py compare TOOLS SENT EXPORT compares two files by the reading in the folder TOOLS
"""

import json
import sys

from google.protobuf import descriptor_pb2
from opentelemetry.proto.collector.profiles.v1development import profiles_service_pb2


def with_dependencies(file):
    return {file}.union(*map(with_dependencies, file.dependencies))


def schema():
    files = descriptor_pb2.FileDescriptorSet()
    for file in with_dependencies(profiles_service_pb2.DESCRIPTOR):
        file.CopyToProto(files.file.add())
    sys.stdout.buffer.write(files.SerializeToString())


def compare(tools, sent, export):
    sys.path.insert(0, tools)
    import otlp

    requests = list(otlp.read_requests(sent))
    profiles = [profile for request in requests for *_, profile in otlp.profiles(request)]
    samples = [sample for profile in profiles for sample in profile.samples]
    values = [value for sample in samples for _, value in otlp.observations(sample)]
    result = {"profiles": len(profiles), "samples": len(samples), "events": len(values)}
    result["total"] = sum(values)
    result["same"] = otlp.meaning(requests) == otlp.meaning(otlp.read_requests(export))
    json.dump(result, sys.stdout)


{"schema": schema, "compare": compare}[sys.argv[1]](*sys.argv[2:])
