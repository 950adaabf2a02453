"""The flame graph, the table, and callers and callees."""

import pytest
from page import WIDTHS, cpu_by_sql, top_by_sql
from playwright.sync_api import expect

from support.fleet import CPP, FORMULA, JAVA, MARKUP
from support.model import SECOND, cpu_profile

API = '{service_name="api"}'
OF_API = "service_name = 'api'"


def seconds(value):
    return f"{value / SECOND:.2f} s"


def test_frames_are_as_wide_as_their_cost_and_tell_their_place(visit, fleet):
    app = visit(fleet, view="profile", select=API)
    top = top_by_sql(app.db, OF_API)
    whole, parse = top["main"][1], top["parse"][1]
    cost = f"{seconds(parse)} {parse / whole:.1%}"
    assert app.hover_frame(3, 0.01) == f"parse /src/go/f5.src:5 go Total {cost} Self {cost}"
    assert app.hover_frame(3, parse / whole - 0.005).startswith("parse")
    assert app.hover_frame(3, parse / whole + 0.005).startswith("render")
    assert app.hover_frame(4, 0.01) is None
    assert app.frame_colour(4, 0.01)[3] == 0 < app.frame_colour(3, 0.01)[3]


def test_a_click_zooms_and_back_returns(visit, fleet):
    app = visit(fleet, view="profile", select=API).click_frame(2, 0.99)
    assert app.hover_frame(3, 0.01).startswith("escape")
    assert app.open(**app.state).hover_frame(2, 0.01).startswith("collect")
    assert app.click("Reset zoom").hover_frame(2, 0.01).startswith("serve")
    assert app.back().hover_frame(2, 0.01).startswith("collect")


def test_the_keyboard_walks_and_zooms(visit, fleet):
    app = visit(fleet, view="profile", select=API)
    app.press("f", "ArrowDown", "ArrowDown", "ArrowRight")
    expect(app.page.get_by_role("tooltip")).to_contain_text("collect")
    assert app.press("Enter").text(".place b") == "collect"
    assert app.press("Backspace").text(".place b") == "main"
    assert app.press("Escape", "Escape").state == {"view": "profile", "select": API}
    assert app.press("5").state["view"] == "sql"
    expect(app.press("?").page.get_by_role("dialog", name="Keyboard")).to_be_visible()


def test_a_pruned_tree_gives_detail_on_zoom_and_exact_shares(visit, serve, db):
    """The tree has 66,000 nodes, more than the page asks for. The light ones are under a function
    whose name is too long for a URL."""
    rare = "rare" * 600
    lines = [f"main;busy;a{n // 250};b{n % 250} 5" for n in range(60_000)]
    lines += [f"main;{rare};c{n // 150};needle{n % 150} 1" for n in range(6_000)]
    db.run("import", "--period", "10ms", "-", stdin="\n".join(lines).encode())
    app = visit(serve(), view="profile", search="needle")
    share = db.value(
        "SELECT 1.0 * sum(value * (leaf LIKE 'needle%')) / sum(value) "
        "FROM samples JOIN stacks USING (stack_id)"
    )
    assert app.text(".matched") == f"{share:.1%} · 1.00 min"
    assert app.hover_frame(4, 0.998).startswith("other")

    app.click_frame(2, 0.99)
    assert app.hover_frame(4, 0.51).startswith("needle")
    assert any(request.method == "POST" for request in app.requests)
    assert app.hover_frame(1, 0.5).startswith("main Total 51.0 min 100%")
    app.click_frame(4, 0.51)
    assert app.open(**app.state).text(".place b").startswith("needle")


def test_deep_stacks_get_every_frame_that_is_wide_enough_to_see(visit, serve, db):
    """Its 6,000 nodes are more than the page asks for at first, and each is ten pixels wide."""
    stacks = {";".join(f"f{n}_{depth}" for depth in range(75)): 1 for n in range(80)}
    db.load([cpu_profile(stacks)])
    app = visit(serve(), view="profile")
    app.page.locator(".flame").evaluate("flame => flame.scrollTop = flame.scrollHeight")
    leaves = {app.hover_frame(75, (n + 0.5) / 80).split()[0] for n in range(0, 80, 13)}
    assert [leaf.split("_")[1] for leaf in leaves] == ["74"] * 7


def test_the_graph_is_asked_for_first_but_holds_up_nothing_for_long(visit, fleet):
    app = visit(fleet, view="profile", select=API)
    asked = [request.url.split("?")[0].removeprefix(app.url) for request in app.requests]
    assert next(path for path in asked if path.startswith("api/")) == "api/v1/tree"
    assert [path for path in asked if path.endswith(".js")] == ["assets/page.js"]
    with app.holding("tree"):
        app.open(settles=False, view="profile", select=API)
        expect(app.page.locator(".top")).to_contain_text("parse")
        expect(app.page.locator(".summary b")).to_be_visible()
    assert app.hover_frame(1, 0.5).startswith("main")


def test_a_zoom_into_a_very_deep_stack(visit, serve, db):
    path = ";".join(f"a_function_with_a_long_name_{'x' * 100}_{n}" for n in range(400))
    db.load([cpu_profile({path: 1})])
    app = visit(serve(), view="profile", search="_399")  # which scrolls to the match
    assert app.hover_frame(400, 0.5).split()[0].endswith("_399")
    app.click_frame(399, 0.5)
    assert app.open(**app.state).text(".place b").endswith("_398")


def test_search_counts_each_sample_once_and_dims_the_rest(visit, fleet):
    app = visit(fleet, view="profile", select=API)
    plain = app.frame_colour(3, 0.01)
    app.press("/").page.keyboard.type("RENDER|escape")
    matched = cpu_by_sql(app.db, "(folded LIKE '%render%' OR folded LIKE '%escape%')")
    share = matched / cpu_by_sql(app.db, OF_API)
    expect(app.page.locator(".matched")).to_have_text(f"{share:.1%} · {seconds(matched)}")
    assert set(app.top()) == {"render", "escape"}
    assert app.frame_colour(3, 0.01) != plain


def test_the_inverted_view_starts_at_the_leaves(visit, fleet):
    app = visit(fleet, view="profile", select=API).click("Inverted")
    top = top_by_sql(app.db, OF_API)
    cost = f"{seconds(top['parse'][0])} {top['parse'][0] / top['main'][1]:.1%}"
    assert app.hover_frame(1, 0.01) == f"parse /src/go/f5.src:5 go Self {cost}"
    root = app.hover_frame(3, 0.01)
    assert root.startswith(f"main /src/go/f4.src:4 go Through here {cost} ")
    assert root.endswith("That is 100% of the self cost of parse")


def test_names_are_readable_and_colours_follow_the_choice(visit, fleet):
    app = visit(fleet, view="profile", select='{service_name="worker"}')
    assert app.page.locator(".top .function").all_inner_texts() == [
        "std::vector::push_back",
        "HashMap.put",
        "libzip.so+0x1234",
        "run",
    ]
    assert app.hover_frame(2, 0.1).startswith(CPP)
    assert app.hover_frame(2, 0.6).startswith(JAVA)

    def distance(one, other):
        return sum(abs(a - b) for a, b in zip(one, other, strict=True))

    app.choose("Colour", "frame type")
    run, native, java = (app.frame_colour(*at) for at in [(1, 0.5), (2, 0.1), (2, 0.6)])
    assert distance(run, native) < 45 < distance(run, java)
    assert sorted(app.text(".strip .legend").split()) == ["jvm", "native"]
    expect(app.page.get_by_role("note")).to_contain_text("Frames without names are in 20.0%")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_theme_follows_the_system_until_it_is_switched(visit, fleet, scheme):
    app = visit(fleet, view="profile", options={"color_scheme": scheme})

    def is_dark():
        page = app.page.evaluate("getComputedStyle(document.body).backgroundColor")
        dark_page = int(page[4:].split(",")[0]) < 128
        assert dark_page == (sum(app.frame_colour(0, 0.5)[:3]) < 3 * 180)
        return dark_page

    assert is_dark() == (scheme == "dark")
    app.click("Switch between light and dark")
    assert is_dark() == (scheme == "light")
    app.open(view="profile")
    assert is_dark() == (scheme == "light")


def test_the_table_sorts_and_shows_callers_and_callees(visit, fleet):
    app = visit(fleet, view="profile", select=API)
    top = top_by_sql(app.db, OF_API)
    assert [row[1] for row in app.rows(".top")] == sorted(v[0] for v in top.values())[::-1]
    app.page.locator("#sort-total").click()
    assert [row[2] for row in app.rows(".top")] == sorted(v[1] for v in top.values())[::-1]
    app.page.locator("#sort-name").click()
    app.press("Enter")
    assert list(app.top()) == sorted(top, reverse=True)

    app.page.locator(".top .function", has_text="escape").click()
    assert app.rows('[aria-label="Callers"]') == [
        (name, cpu_by_sql(app.db, "folded LIKE ?", f"%;{name};escape"))
        for name in ["render", "collect"]
    ]
    app.click("render", "link")
    assert app.rows('[aria-label="Callees"]') == [
        ("escape", cpu_by_sql(app.db, "folded LIKE '%render;escape'"))
    ]
    assert app.click("Focus").top() == top_by_sql(app.db, "folded LIKE '%;render%'")
    assert app.click("Remove the focus filter").top() == top


def test_the_table_grows_as_it_scrolls(visit, serve, db):
    db.load([cpu_profile({f"f{n}": n + 1 for n in range(620)})])
    app = visit(serve(), view="profile", layout="table")
    for shown in range(50, 620, 50):
        expect(app.page.locator(".top tbody tr")).to_have_count(shown)
        app.page.locator(".top").evaluate("top => top.scrollTop = top.scrollHeight")
    expect(app.page.locator(".top tbody tr")).to_have_count(620)
    assert app.top() == top_by_sql(db)
    assert list(app.open(view="profile", search="/^f0$/").top()) == ["f0"]


def test_callers_are_all_there_and_recursion_is_explained(visit, serve, db):
    stacks = {f"main;caller{n};shared": n + 1 for n in range(230)}
    db.load([cpu_profile(stacks | {"main;walk;visit;walk;visit;walk": 5})])
    app = visit(serve(), view="profile", function="shared")
    assert len(app.rows('[aria-label="Callers"]')) == 200
    assert "recursive" not in app.text(".callers")
    callers = app.click("Show all 230 callers").rows('[aria-label="Callers"]')
    assert sum(value for _, value in callers) == top_by_sql(db)["shared"][1]
    assert "add up to over 100%" in app.open(view="profile", function="walk").text(".callers")


def test_a_slow_callers_panel_offers_nothing_of_the_function_before(visit, fleet):
    app = visit(fleet, view="profile", select=API, function="parse")
    with app.holding("callers"):
        app.page.locator(".top .function", has_text="escape").click()
        expect(app.page.locator(".callers h3")).to_have_text("escape")
        expect(app.page.locator(".callers table")).to_have_count(0)
        app.page.get_by_role("button", name="Ignore").click()
    assert app.settle().state["ignore"] == "^escape$"
    expect(app.page.locator(".callers")).to_be_hidden()


def test_filters_add_up_and_go_singly(visit, fleet):
    app = visit(fleet, view="profile", select=API)

    def apply(action, function):
        app.page.locator(".top .function", has_text=function).click()
        app.click(action)

    apply("Focus", "escape")
    apply("Focus", "serve")
    assert app.top() == top_by_sql(app.db, "folded LIKE '%serve%escape'")
    app.click("Export").click("Show this selection as SQL")
    expect(app.page.locator(".result tbody tr")).to_have_count(4)

    app.open(view="profile", select=API)
    apply("Ignore", "parse")
    apply("Ignore", "render")
    app.page.locator(".chip", has_text="parse").get_by_role("button").click()
    assert app.top() == top_by_sql(app.db, f"{OF_API} AND folded NOT LIKE '%render%'")


def test_a_label_as_shown_finds_its_function(visit, fleet):
    app = visit(fleet, view="profile", search="std::vector::push_back")
    assert list(app.top()) == [CPP]
    assert app.text(".matched").endswith("720 ms")


def test_names_keep_room_at_every_width(visit, fleet):
    app = visit(fleet)
    for state, tables in [
        ({}, ".services, .hottest"),
        ({"view": "compare", "select": API, "function": "serve"}, ".top, .callers"),
        ({"view": "profile", "layout": "table", "function": "serve"}, ".top, .callers"),
    ]:
        app.open(**state)
        for width in WIDTHS:
            names = app.resize(width).page.locator(tables).locator(".function")
            room = names.evaluate_all("all => all.map(name => name.clientWidth)")
            assert min(room) >= 140, (state, width)
            assert app.page.locator("main").evaluate("main => main.scrollWidth") <= width


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_labels_can_be_read_above_a_zoom_and_beside_a_search(visit, fleet, scheme):
    app = visit(fleet, view="profile", select=API, options={"color_scheme": scheme})
    app.click_frame(3, 0.01).page.mouse.move(0, 0)
    contrast = """(canvas, rows) => rows.map(row => {
        const copy = new OffscreenCanvas(60, 15).getContext("2d");
        copy.fillStyle = getComputedStyle(canvas.closest(".card")).backgroundColor;
        copy.fillRect(0, 0, 60, 15);
        copy.drawImage(canvas, -3, -20 * row - 2);
        const bytes = copy.getImageData(0, 0, 60, 15).data, lights = [];
        const linear = (c) => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4;
        for (let at = 0; at < bytes.length; at += 4)
          lights.push([0.2126, 0.7152, 0.0722].reduce(
            (sum, weight, channel) => sum + weight * linear(bytes[at + channel] / 255), 0));
        return (Math.max(...lights) + 0.05) / (Math.min(...lights) + 0.05); })"""
    canvas = app.settle().page.locator(".flame canvas")
    assert min(canvas.evaluate(contrast, [0, 1, 2, 3])) >= 4.5
    app.open(view="profile", select=API, search="parse")
    assert min(canvas.evaluate(contrast, [0, 1, 2, 3])) >= 4.5


def test_markup_stays_text_everywhere(visit, fleet):
    app = visit(fleet)
    app.page.locator(".services").get_by_role("link", name=MARKUP).click()
    assert set(app.top()) == {MARKUP, FORMULA}
    assert app.hover_frame(1, 0.5).startswith(MARKUP)
    app.choose("Break down by", MARKUP).click_frame(2, 0.5)
    assert app.text(".history .legend").startswith(FORMULA)
    assert app.rows('[aria-label="Callers"]')[0][0] == MARKUP
    app.page.locator(".history .legend a").click()
    assert set(app.top()) == {MARKUP, FORMULA}
    app.click("Export").click("Show this selection as SQL")
    expect(app.page.locator(".result")).to_contain_text(MARKUP)
    assert b"\n'=1+1," in app.download("Download CSV")
    expect(app.page.locator("img")).to_have_count(1)  # the logo
    assert app.page.title() != "1"

    refusal = app.page.evaluate(
        "() => { try { document.body.innerHTML = '<b>'; } catch (error) { return error.name; } }"
    )
    assert refusal == "TypeError"
    app.faults[:] = [fault for fault in app.faults if "TrustedHTML" not in fault]
