"""Pyroscope's API as its clients see it: calls in JSON, uploads, and flame graphs read back."""

import base64
import json
from collections import Counter
from urllib.parse import urlencode

from support import pprof
from support.model import NOON, SECOND

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
QUERIER = "querier.v1.QuerierService/"
PUSH = "push.v1.PusherService/Push"
NOON_MS = NOON // 10**6


def basic(token):
    return {"Authorization": "Basic " + base64.b64encode(f"anyone:{token}".encode()).decode()}


def post(server, procedure, message, headers=None):
    """A procedure with no service's name is the querier's."""
    path = "/" + (procedure if "/" in procedure else QUERIER + procedure)
    headers = {"Content-Type": "application/json"} | (headers or {})
    return server.request("POST", path, json.dumps(message), headers)


def call(server, procedure, headers=None, **message):
    response = post(server, procedure, message, headers)
    assert response.status == 200, response.body
    return response.json()


def refusal(response):
    assert response.headers["Content-Type"] == "application/json"
    return response.status, response.json()["code"], response.json()["message"]


def ingest(server, body, headers=None, **parameters):
    return server.request("POST", "/ingest?" + urlencode(parameters), body, headers)


def form(**parts):
    """The body and the headers of a multipart form."""
    body = b"".join(
        b'--edge\r\nContent-Disposition: form-data; name="%s"; filename="f"\r\n\r\n%s\r\n'
        % (name.encode(), data)
        for name, data in parts.items()
    )
    return body + b"--edge--\r\n", {"Content-Type": "multipart/form-data; boundary=edge"}


def make_pprof(stacks, types="cpu/nanoseconds", period_type="cpu/nanoseconds", labels=(), **header):
    """The bytes of a pprof from {"root;...;leaf": [a value for each of `types`]}."""

    def kind(spelled):
        return dict(zip(["type", "unit"], spelled.split("/"), strict=True))

    names = sorted({name for stack in stacks for name in stack.split(";")})
    ids = {name: number for number, name in enumerate(names, 1)}
    members = {
        "sample_type": [kind(spelled) for spelled in types.split()],
        "period_type": kind(period_type),
        "period": 10_000_000,
        "time_nanos": NOON,
        "duration_nanos": 10 * SECOND,
        "function": [{"id": id, "name": name} for name, id in ids.items()],
        "location": [{"id": id, "line": [{"function_id": id}]} for id in ids.values()],
        "sample": [
            {
                "location_id": [ids[name] for name in reversed(stack.split(";"))],
                "value": values,
                "label": [{"key": key, "str": value} for key, value in dict(labels).items()],
            }
            for stack, values in stacks.items()
        ],
    }
    return pprof.build(**members | header).SerializeToString()


def series(labels, *profiles, **sample):
    """An entry of a Push request."""
    return {
        "labels": [{"name": name, "value": value} for name, value in labels.items()],
        "samples": [{"rawProfile": base64.b64encode(data).decode()} | sample for data in profiles],
    }


def labels_of(message):
    return {pair["name"]: pair["value"] for pair in message.get("labels", [])}


def stacks_of(graph, side=0, sides=1):
    """{"root;...;leaf": self} from levels. Like Grafana, it takes a node's parent to be the one
    above that contains it. It checks that each total is the node's self and its children's."""
    size = 3 * sides + 1
    selfs, unexplained, above = Counter(), Counter(), []
    for depth, level in enumerate(graph["levels"]):
        values = list(map(int, level["values"] if isinstance(level, dict) else level))
        nodes, edge = [], 0
        for at in range(0, len(values), size):
            gap, total, own = values[at + 3 * side : at + 3 * side + 3]
            left, edge = edge + gap, edge + gap + total
            assert gap >= 0
            assert not depth or any(values[at + 1 : at + size - 1 : 3]), "a node has no width"
            if not total:
                continue
            path = ()
            if depth:
                (parent,) = [path for path, start, end in above if start <= left and edge <= end]
                path = (*parent, graph["names"][values[at + size - 1]])
                unexplained[parent] -= total
            assert path not in unexplained
            unexplained[path] = total - own
            selfs[";".join(path)] = own
            nodes.append((path, left + own, edge))
        above = nodes
    assert not any(unexplained.values())
    assert graph["names"][0] == "total"
    return dict(+selfs)


def stacks_in_sql(db, where, *parameters, value="value_ns"):
    query = f"SELECT folded, sum({value}) FROM samples JOIN stacks USING (stack_id) WHERE {where}"
    return {stack: total for stack, total in db.rows(query + " GROUP BY 1", *parameters) if total}


def stacks_in_pprof(profile):
    """The same from the JSON form of a pprof with one sample type."""
    strings = profile["stringTable"]
    functions = {f["id"]: strings[int(f.get("name", 0))] for f in profile.get("function", [])}
    locations = {
        location["id"]: [functions[line["functionId"]] for line in location["line"]]
        for location in profile.get("location", [])
    }
    stacks = Counter()
    for sample in profile.get("sample", []):
        names = [name for id in sample.get("locationId", []) for name in locations[id]]
        (value,) = sample["value"]
        stacks[";".join(reversed(names))] += int(value)
    return dict(+stacks)
