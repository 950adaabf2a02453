"""A minute of three services, small enough to reason about, for tests of the API and the page."""

from support.model import NOON, SECOND, Line, Location, Mapping, Profile, Sample

TRACE = bytes.fromhex("4bf92f3577b34da6a3ce929d0e0e4736")
SPAN = bytes.fromhex("00f067aa0ba902b7")
PROFILE_ID = bytes.fromhex("0123456789abcdef0123456789abcdef")
BUILD_ID = "5f3a" * 10

MARKUP = '<img src=x onerror="document.title=1">'
FORMULA = "=1+1"
CPP = "std::vector<int, std::allocator<int> >::push_back(int const&)"
JAVA = "java/util/HashMap.put"

UNNAMED = Location(
    address=0x1234,
    mapping=Mapping("/usr/lib/libzip.so", attributes={"process.executable.build_id.gnu": BUILD_ID}),
)


def stack(folded, frame_type):
    """Each function is in a file of its own, at a line that is the length of its name."""
    return [
        Location(
            [Line(name, f"/src/{frame_type}/f{len(name)}.src", len(name))],
            attributes={"profile.frame.type": frame_type},
        )
        for name in reversed(folded.split(";"))
    ]


def api(step):
    """From the fourth step on it is version 2, which compiles a regular expression."""
    start = NOON + step * 10 * SECOND

    def sample(folded, count, offset, thread="http", **link):
        times = [start + offset * SECOND + n * 7_000_000 for n in range(count)]
        return Sample(stack(folded, "go"), [], times, {"thread.name": thread}, **link)

    samples = [
        sample("main;serve;parse", 40 + step, 1),
        sample("main;serve;render;escape", 20, 3),
        sample("main;serve;render", 5, 4),
        sample("main;collect;escape", 10, 5, "gc"),
    ]
    if step >= 3:
        samples.append(sample("main;serve;compile", 30, 7))
    if step == 1:
        samples.append(sample("main;serve;query", 9, 8, trace_id=TRACE, span_id=SPAN))
        samples.append(sample("main;serve;parse", 4, 9, trace_id=TRACE, span_id=b"other id"))
    resource = {"service.name": "api", "service.version": "2" if step >= 3 else "1"}
    return Profile(samples, resource, time=start)


def worker(step):
    samples = [
        Sample(stack(f"run;{CPP}", "native"), [12]),
        Sample(stack(f"run;{JAVA}", "jvm"), [8]),
        Sample([UNNAMED, *stack("run", "native")], [5]),
    ]
    own_id = PROFILE_ID if step == 2 else b""
    start = NOON + step * 10 * SECOND
    return Profile(samples, {"service.name": "worker"}, time=start, profile_id=own_id)


def small_fleet():
    odd = Profile(
        [Sample(f"{MARKUP};{FORMULA}", [3], attributes={MARKUP: FORMULA})],
        {"service.name": MARKUP},
    )
    heap = Profile(
        [Sample("main;load", [3 << 20])],
        {"service.name": "api"},
        sample_type=("inuse_space", "bytes"),
        period_type=("space", "bytes"),
        period=512 << 10,
    )
    return [*map(api, range(6)), *map(worker, range(6)), odd, heap]
