"""The dashboard in a real Chromium. Any console error fails the test."""

import re

import pytest
from playwright.sync_api import expect

import tracefield
from tests.support.missions import act_out
from tests.support.serving import chromium, find_chromium
from tests.support.workers import running_worker
from tracefield.audit.searching import KINDS

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if find_chromium() is None:
        pytest.skip("the dashboard's tests need `chromium` on PATH, or $TRACEFIELD_CHROMIUM")
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, api):
    with browser.new_context(base_url=api.address) as context:
        page = context.new_page()
        page.errors = errors = []
        context.on("console", lambda said: said.type == "error" and errors.append(said.text))
        context.on("weberror", lambda raised: errors.append(str(raised.error)))
        yield page
        assert errors == []


@pytest.fixture
def visit(page, api):
    return lambda place="": page.goto(f"/?token={api.token}#/{place}")


@pytest.fixture
def worked(mission):
    mission.medium.add_edges([("web", "cart"), ("cart", "db")])
    mission.medium.deposit("web", "alice")  # Event 3.
    mission.field.inject("the cart cache is stale", "alice")
    mission.medium.deposit("db", "bob", 3)
    mission.field.query("is the cache stale?", "bob", top_k=1)  # Event 6.
    return mission


def excuse_failed_requests(page, cause):
    """Chromium itself logs each request that fails, whatever the page makes of it."""
    page.errors[:] = [e for e in page.errors if not re.match(f"Failed to load res.*{cause}", e)]


def test_a_new_mission_and_its_events_appear_live(page, visit, client, url):
    visit()
    expect(page.get_by_text("No missions yet")).to_be_visible()
    assert "token" not in page.url
    with running_worker(url):
        mission = client.start("watch this", id="m", auto_tick=False)
        page.get_by_text("watch this").click()
        expect(page.get_by_text("No graph at this moment")).to_be_visible()
        blank = page.locator("canvas").evaluate("canvas => canvas.toDataURL()")
        mission.medium.add_edge("web", "db")
        mission.medium.deposit("db", "alice", 2)
        mission.claims.acquire("db", "bob")
        expect(page.locator(".hot")).to_have_text(["db2.00"])
        expect(page.locator(".legend")).to_contain_text("1 claimed")
        expect(page.get_by_title("Read from the projection.")).to_have_text("Live")
        assert page.locator("canvas").evaluate("canvas => canvas.toDataURL()") != blank
    mission.medium.deposit("web", "alice", 5)
    expect(page.locator(".hot")).to_have_text(["web5.00", "db2.00"])
    expect(page.locator(".source")).to_contain_text("The projection is 1 event behind")


def test_scrubbing_by_keyboard_moves_every_view_and_the_url(page, visit, worked):
    visit("m")
    expect(page.locator(".hot")).to_have_count(2)
    for _ in range(3):
        page.get_by_role("slider").press("ArrowLeft")
    expect(page.locator(".hot")).to_have_text(["web1.00"])
    expect(page).to_have_url(re.compile(r"#/m/medium\?seq=3$"))
    page.get_by_role("link", name="Field", exact=True).press("Enter")
    expect(page.locator(".pattern .text")).to_have_text(["the goal"])
    page.get_by_role("link", name="Timeline").press("Enter")
    expect(page.locator(".event .seq")).to_have_text(["3", "2", "1"])

    shared = page.context.new_page()
    shared.goto(page.url)
    expect(shared.locator(".event .seq")).to_have_text(["3", "2", "1"])
    shared.get_by_role("button", name="Play").press("Enter")
    expect(shared.locator(".event")).to_have_count(6)
    expect(shared.locator(".source")).to_contain_text("Live")
    assert worked.seq == 6


def test_a_query_is_explained_and_the_timeline_filters(page, visit, worked):
    visit("m/timeline")
    page.get_by_role("link", name="queries").click()
    expect(page.locator(".event")).to_have_count(1)
    page.get_by_text("is the cache stale?").click()
    hit = page.get_by_label("Explanation").locator(".hit").first
    expect(hit).to_contain_text("the cart cache is stale")
    expect(hit.locator(".score")).to_have_text(f"{worked.explain(6).hits[0].score:.2f}")
    page.keyboard.press("Escape")
    expect(page.get_by_label("Explanation")).to_be_hidden()
    page.get_by_role("link", name="queries").click()
    page.get_by_label("Agent", exact=True).select_option("alice")
    expect(page.locator(".event .seq")).to_have_text(["4", "3"])


def test_every_kind_of_event_is_put_in_words(page, visit, mission):
    act_out(mission).tools("a")["field_read"](mission.field.patterns()[0].id)
    mission.complete()
    assert {event.kind for event in mission.events()} == set(KINDS)
    visit("m/timeline")
    expect(page.locator(".event")).to_have_count(mission.seq)
    expect(page.locator(".events")).not_to_contain_text(re.compile("undefined|NaN|object"))
    expect(page.locator("[data-kind=remove_graph]")).to_contain_text("1 node, 0 edges")


def test_a_press_on_a_query_opens_it_though_events_arrive_meanwhile(page, visit, worked):
    visit("m/timeline")
    page.get_by_text("is the cache stale?").hover()
    page.mouse.down()
    worked.field.inject_many(["one", "two", "three"])
    expect(page.locator(".stage")).to_have_attribute("data-seq", "9")
    page.mouse.up()
    expect(page.get_by_label("Explanation")).to_contain_text("is the cache stale?")
    expect(page.locator(".event")).to_have_count(9)


def test_an_explanation_shows_a_cut_hit_and_loses_it_once_erased(page, visit, mission):
    pattern = mission.field.inject("The password is plum-orchard. " * 40)
    mission.field.brief("password", "b", max_tokens=110)
    visit("m/timeline?seq=4&explain=3")
    expect(page.get_by_label("Explanation").locator("blockquote").last).to_contain_text("plum")
    expect(page.locator(".events")).to_contain_text("plum")
    mission.field.erase(pattern.id)
    expect(page.locator("body")).not_to_contain_text("plum")


def test_erased_text_leaves_a_search_of_the_past(page, visit, mission):
    pattern = mission.field.inject("The password is plum-orchard.")
    mission.field.inject("a later finding")
    visit(f"m/field?seq={pattern.seq}&q=password")
    expect(page.locator(".hit").first).to_contain_text("plum")
    mission.field.erase(pattern.id)
    expect(page.locator("body")).not_to_contain_text("plum")


def test_an_earlier_search_is_not_shown_again_while_another_is_awaited(page, visit, worked):
    visit("m/field?q=stale")
    expect(page.locator(".hit").first).to_contain_text("the cart cache is stale")
    page.get_by_role("searchbox").fill("")
    expect(page.locator(".pattern")).to_have_count(2)
    page.route("**/views/search?*", lambda route: None)
    with page.expect_request("**/views/search?*"):
        page.get_by_role("searchbox").fill("goal")
    page.get_by_role("searchbox").fill("goal ")
    page.wait_for_timeout(500)
    assert page.locator(".hit").count() == 0


def test_a_long_text_can_be_read_whole(page, visit, mission):
    def is_cut(text):
        return text.evaluate("text => text.scrollHeight > text.clientHeight")

    mission.field.inject("The cache goes stale whenever the cart changes. " * 20)
    seq = mission.field.query("stale cache", "bob", top_k=1).seq
    visit(f"m/field?explain={seq}")
    assert not is_cut(page.locator(".hit .text").first)
    listed = page.locator(".pattern .text", has_text="cache")
    assert is_cut(listed)
    listed.click()
    assert not is_cut(listed)


def test_the_keyboard_keeps_its_place_among_nodes_and_reaches_the_slider(page, visit, worked):
    visit("m")
    page.locator(".hot").first.press("Enter")
    expect(page.get_by_label("Back to the hottest nodes")).to_be_focused()
    page.keyboard.press("/")
    page.keyboard.type("b")
    expect(page.locator(".found a")).to_have_text(["db", "web"])
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".rail h2").first).to_have_text("web")
    expect(page.get_by_label("Find a node")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("t")
    expect(page.get_by_role("slider")).to_be_focused()


def test_a_short_window_scrolls_and_keeps_every_panel(page, visit, worked):
    page.set_viewport_size({"width": 1200, "height": 380})
    visit("m")
    expect(page.locator(".event").first).to_be_visible()
    assert page.locator(".events").bounding_box()["height"] > 100
    expect(page.get_by_role("slider")).to_be_in_viewport()


def test_long_names_and_texts_stay_inside_an_events_row(page, visit, worked):
    worked.field.query("is the cache stale? " * 20, "an-agent-with-a-long-name-" * 4)
    visit("m")
    row = page.locator(".event").first
    agent, verb, seq = (row.locator(part).bounding_box() for part in (".agent", ".verb", ".seq"))
    assert agent["width"] > 50
    assert agent["x"] + agent["width"] < verb["x"] < seq["x"] < page.viewport_size["width"] - 30


def test_searching_finds_patterns_and_nodes_and_logs_nothing(page, visit, worked):
    visit("m/field")
    expect(page.locator(".lessons td")).to_have_text(["1"])
    page.keyboard.press("/")
    page.keyboard.type("stale cart")
    expect(page.locator(".hit").first).to_contain_text("the cart cache is stale")
    page.get_by_role("link", name="Medium").click()
    page.get_by_label("Find a node").fill("DB")
    page.keyboard.press("Enter")
    expect(page.locator(".detail")).to_contain_text("level 3.00")
    expect(page.locator(".event .seq")).to_have_text(["5"])
    assert worked.seq == 6


def test_the_graph_zooms_and_a_click_chooses_a_node(page, visit, mission):
    mission.medium.add_node("only")
    visit("m")
    expect(page.locator(".extent")).to_contain_text("1 node")
    canvas = page.locator("canvas")
    canvas.click()
    expect(page.locator(".rail h2").first).to_have_text("only")
    fitted = canvas.screenshot()
    canvas.press("ArrowLeft")
    canvas.press("+")
    assert canvas.screenshot() != fitted
    canvas.click()
    expect(page.locator(".rail h2").first).to_have_text("Hottest nodes")


def test_a_large_graph_says_that_it_is_shown_in_part(page, visit, mission):
    mission.medium.add_edges(("hub", f"n{number}") for number in range(999))
    visit("m")
    expect(page.locator(".extent")).to_contain_text("the hottest 240 of 1,000 nodes")


def test_it_says_when_it_is_disconnected_and_catches_up_after(page, visit, server, worked):
    visit("m/timeline")
    expect(page.locator(".event")).to_have_count(6)
    assert page.errors == []
    server.stop()
    try:
        expect(page.get_by_role("alert")).to_contain_text("Disconnected")
        worked.field.inject("written meanwhile", "alice")
    finally:
        server.start()
    expect(page.get_by_text("written meanwhile")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_hidden()
    excuse_failed_requests(page, "ERR_CONNECTION_(REFUSED|RESET)")
    worked.field.inject("written after", "alice")
    expect(page.get_by_text("written after")).to_be_visible()


def test_an_outage_pauses_play_and_what_failed_in_it_is_fetched_after(page, visit, server, worked):
    worked.field.inject_many([f"finding {number}" for number in range(200)])
    visit("m/field?seq=6")
    page.get_by_role("button", name="Play").click()
    server.stop()
    try:
        expect(page.get_by_role("button", name="Play")).to_be_visible()
        page.evaluate("location.hash = '#/m/field?seq=6&explain=6'")
        expect(page.get_by_text("This query cannot be explained")).to_be_visible()
    finally:
        server.start()
    expect(page.get_by_label("Explanation")).to_contain_text("the cart cache is stale")
    excuse_failed_requests(page, "ERR_(CONNECTION_(REFUSED|RESET)|EMPTY_RESPONSE)")


def test_markup_shows_as_text_in_every_view(page, visit, client):
    mission = client.start(MARKUP, id="m", auto_tick=False)
    mission.medium.add_node(MARKUP)
    mission.medium.deposit(MARKUP, MARKUP, trace_type="belief", proposition=MARKUP)
    mission.field.inject(MARKUP, MARKUP, key=MARKUP, tags=[MARKUP])
    seq = mission.field.query(MARKUP, f"other {MARKUP}").seq
    for place, parts in {
        "": (".goal", ".agents"),
        "m/medium": (".goal", ".hot", ".event .agent"),
        "m/field": (".pattern", ".tag", ".lessons"),
        f"m/timeline?explain={seq}": (".lanes", ".object", "blockquote", ".hit"),
    }.items():
        visit(place)
        for part in parts:
            expect(page.locator(part).first).to_contain_text(MARKUP)
        assert page.locator("img[src=x], b:text('bold')").count() == 0


def test_verify_tells_an_intact_log_from_a_damaged_one(page, visit, worked, raw):
    visit("m")
    page.get_by_role("button", name="Verify").click()
    expect(page.get_by_role("dialog")).to_contain_text("The log is intact")
    expect(page.get_by_role("dialog")).to_contain_text(worked.head())
    page.keyboard.press("Escape")
    raw.hset("tracefield:{m}:payloads", 6, b"changed")
    page.get_by_role("button", name="Verify").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("damaged.*Event 6"))


def test_an_export_is_saved_and_opened_again(page, visit, worked, tmp_path):
    visit("m")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export").click()
    download.value.save_as(tmp_path / "saved")
    assert tracefield.load(tmp_path / "saved").digest() == worked.digest()
    page.get_by_role("link", name="tracefield").click()
    page.locator("input[type=file]").set_input_files(tmp_path / "saved")
    expect(page.locator(".title .badge")).to_have_text("file")
    expect(page.locator(".hot")).to_have_text(["db3.00", "web1.00"])


def test_a_deleted_or_unknown_mission_is_said_to_be(page, visit, client, worked):
    visit("m")
    expect(page.locator(".hot")).to_have_count(2)
    client.delete("m")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("deleted|no mission"))
    visit("missing")
    expect(page.get_by_text("no mission 'missing'")).to_be_visible()
    excuse_failed_requests(page, "404")


def test_without_a_token_it_asks_for_one(page, worked, tokens):
    page.goto("/#/m")
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("That token was not accepted")).to_be_visible()
    excuse_failed_requests(page, "401")
    expect(page.get_by_label("Token")).to_be_focused()
    page.get_by_label("Token").fill(tokens.create("m")[0])
    page.keyboard.press("Enter")
    expect(page.locator(".hot")).to_have_count(2)


def test_a_link_from_an_earlier_server_does_not_replace_a_good_token(page, visit, worked):
    visit("m")
    expect(page.locator(".hot")).to_have_count(2)
    other = page.context.new_page()
    other.goto("/?token=stale#/m")
    expect(other.locator(".hot")).to_have_count(2)
    expect(page.locator(".hot")).to_have_count(2)
    excuse_failed_requests(page, "401")


def test_the_theme_follows_the_system_until_it_is_chosen(page, visit):
    page.emulate_media(color_scheme="dark")
    visit()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.get_by_role("button", name="Switch between light and dark").click()
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "light")
