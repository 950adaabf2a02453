"""The page's rules for names, numbers and selectors, run in the browser."""

from support.product import ROOT

NAMES = [  # a name, its label and its package
    ("main", "main", ""),
    (
        "std::vector<int, std::allocator<int> >::push_back(int const&)",
        "std::vector::push_back",
        "std",
    ),
    ("void absl::Mutex::Lock<true>(int) const [clone .cold]", "absl::Mutex::Lock", "absl"),
    ("(anonymous namespace)::Parser::next[abi:cxx11]()", "Parser::next", "Parser"),
    ("std::less<int>::operator()(int const&) const", "std::less::operator()", "std"),
    ("bool v8::operator< <int>(A<int>, B)", "v8::operator<", "v8"),
    ("operator new(unsigned long)", "operator\xa0new", ""),
    ("compress(char*, int)", "compress", ""),
    ("core::ptr::drop_in_place<T>::h0123456789abcdef", "core::ptr::drop_in_place", "core"),
    ("<alloc::vec::Vec<T> as core::ops::Drop>::drop", "alloc::vec::Vec::drop", "alloc"),
    ("java/util/HashMap$Node.<init>", "HashMap$Node.<init>", "java.util"),
    ("java.lang.String com.shop.Cart.total(int, long[])", "Cart.total", "com.shop"),
    ("github.com/a/b/store.(*DB).Get", "store.(*DB).Get", "github.com/a/b/store"),
    ("net/http.HandlerFunc.ServeHTTP", "http.HandlerFunc.ServeHTTP", "net/http"),
    ("runtime.mallocgc", "runtime.mallocgc", "runtime"),
    ("slices.Sort[go.shape.[]net/url.URL]", "slices.Sort[…]", "slices"),
    ("tcp_write_xmit.isra.0", "tcp_write_xmit.isra.0", ""),
    ("libc.so.6+0x1a2b", "libc.so.6+0x1a2b", ""),
    ("(garbage collector)", "(garbage collector)", ""),
    ("<module>", "<module>", ""),
    ("broken::<(", "broken::<(", "broken"),
]


def serve_module(route):
    """The server has only the bundle."""
    route.fulfill(path=ROOT / "web/core" / route.request.url.rsplit("/", 1)[1])


def call(app, module, function, calls):
    return app.page.evaluate(
        """async ([module, name, calls]) => {
             const loaded = await import(`/core/${module}.js`);
             return calls.map((each) => loaded[name](...each)); }""",
        [module, function, calls],
    )


def test_names_numbers_and_selectors(visit, fleet):
    app = visit(fleet, view="status")
    app.page.route("**/core/*.js", serve_module)
    found = call(app, "names", "readable", [[name] for name, _, _ in NAMES])
    assert [(each["label"], each["package"]) for each in found] == [name[1:] for name in NAMES]

    quantities = {
        (999, "nanoseconds"): "999 ns",
        (1_500_000, "nanoseconds"): "1.50 ms",
        (-90e9, "nanoseconds"): "−1.50 min",
        (1536, "bytes"): "1.50 KiB",
        (1000, "bytes"): "1000 B",
        (0.25, "count"): "0.250",
        (12_345, "constructor"): "12.3k constructor",
    }
    assert call(app, "format", "quantity", list(map(list, quantities))) == [*quantities.values()]

    counts = [0, 999, 1000, 1234567]
    assert call(app, "format", "integer", [[n] for n in counts]) == [f"{n:,}" for n in counts]
    assert call(app, "time", "moment", [[1_075_680_000_000]]) == ["Feb 2, 2004, 00:00:00"]

    narrowed = {
        ("", "a.b", 'x"\\'): r'{a.b="x\"\\"}',
        ('{a="1,}", b=~"2"}', "b", "3"): '{a="1,}", b="3"}',
        ("a='1'", "odd key", ""): """{a='1', "odd key"=""}""",
    }
    assert call(app, "matchers", "narrow", list(map(list, narrowed))) == [*narrowed.values()]
