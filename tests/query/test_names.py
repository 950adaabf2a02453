"""Names as reports show them: taken apart, and demangled."""

import pytest

from support.answers import Store
from support.model import Line, Location, Profile, Sample, cpu_profile
from support.synthetic import TICK

# As sent: the function, file, line and frame type.
NAMES = {
    "parse (app.py:6)": ("parse", "app.py", 6, None),
    "<module> (<frozen abc>:119)": ("<module>", "<frozen abc>", 119, None),
    r"run (C:\Tools (x86)\a.py:3)": ("run", r"C:\Tools (x86)\a.py", 3, None),
    "f(int) (lib/f.cc:12)": ("f(int)", "lib/f.cc", 12, None),
    "App.hash_[j]": ("App.hash", None, None, "jvm"),
    "App.slow_[0]": ("App.slow", None, None, "jvm"),
    "App.tiny_[i]": ("App.tiny", None, None, None),
    "vfs_read_[k]": ("vfs_read", None, None, "kernel"),
    "_ZN3foo3barEv": ("foo::bar()", None, None, None),
    "__ZN3foo3macEi": ("foo::mac(int)", None, None, None),
    "_ZdlPv@plt": ("operator delete(void*)@plt", None, None, None),
    "_ZN1a1bEv (a.cc:2)": ("a::b()", "a.cc", 2, None),
    "_ZN4core3fmt5write17h0123456789abcdefE": ("core::fmt::write", None, None, None),
    "_RNvCs15kBYyAo9fc_7mycrate7example": ("mycrate::example", None, None, None),
}
WHOLE = [
    *("thread (123)", "f (app.py)", "(a.py:1)", "g (:1)", "h(a:1)", "big (a.py:12345678901)"),
    *("_[j]", "int[]", "a_[x]", "_Zebra", "_Run", "_start", "main.(*T).f"),
]


@pytest.fixture
def store(server):
    return Store(server)


def described(store, **options):
    fields = ("function", "file", "line", "frame_type")
    rows = store.ask("top", limit=0, **options)["rows"]
    return {tuple(row[field] for field in fields) for row in rows}


def test_two_forms_are_taken_apart_and_others_stay_whole(store):
    store.load([cpu_profile(dict.fromkeys([*NAMES, *WHOLE], 1))])
    assert described(store) == {*NAMES.values(), *((name, None, None, None) for name in WHOLE)}
    assert store.top(raw_names=True).keys() == {*NAMES, *WHOLE}


def test_what_a_location_states_goes_first(store):
    location = Location([Line("f (a.py:1)_[j]", "b.py", 2)], attributes={"profile.frame.type": "x"})
    store.load([Profile([Sample([location], [1])])])
    assert described(store) == {("f", "b.py", 2, "x")}


def test_filters_work_on_what_is_shown(store):
    counts = {"main (a.py:9);parse (b.py:6)": 3, "main (a.py:8);parse (b.py:7)": 4}
    store.load([cpu_profile(counts | {"main (a.py:8);_ZN3foo3barEv": 20})])
    for report, options, total in [
        ("top", {"focus": "^parse$"}, 7),
        ("top", {"focus": r"^b\.py$"}, 7),
        ("top", {"ignore": "^foo::"}, 7),
        ("top", {"search": "^foo::bar"}, 20),
        ("top", {"search": "_ZN"}, 0),
        ("timeline", {"function": "foo::bar()"}, 20),
        ("timeline", {"function": "parse b.py:7", "granularity": "line"}, 4),
    ]:
        assert store.ask(report, **options)["total"] == total * TICK, options
    assert store.folded(hide="^main$") == {"parse": 7 * TICK, "foo::bar()": 20 * TICK}
    callers = store.ask("callers", function="parse")["rows"]
    assert [(row["function"], row["total"]) for row in callers][:1] == [("main", 7 * TICK)]


def test_moving_a_line_changes_nothing(store):
    store.load([cpu_profile({f"parse (app.py:{n})": 900}, resource={"v": n}) for n in (6, 7)])
    diff = store.ask("diff", select="v=7", base_select="v=6", fail_over=0)
    assert (diff["failure"], diff["row_count"]) == (None, 1)


def test_a_symbol_that_expands_without_end_is_cut(store):
    """Each argument is a pair of the one before, so the whole name would have terabytes."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    symbol = "_Z1f1pIiiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits)
    store.load([cpu_profile({symbol: 1})])
    (name,) = store.top()
    assert (name.startswith("f(p<int, int>, p<p<int, int>"), len(name)) == (True, 16_384)
