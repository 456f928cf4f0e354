"""The grading pages in Chromium. Each photograph is one plain colour, so the screen says which one is being graded."""

import io
import signal
from urllib.parse import urlparse

import numpy as np
import pandas as pd
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect

from benchmarks.browser import free_port
from benchmarks.grading import STRATUM, grading_server, link_of, open_reader, wait_for_state, write_drawn_sample
from pipeline.store.grades import PROTOCOL_GRADES, GradeStore, Submission
from pipeline.study.grading.adjudication import stored_decisions
from tests.drawing import save

PHOTOGRAPHS = 6
OWNER = "Hidden Surname"
SIZE = {"width": 900, "height": 600}

_COLOUR = """id => {
    const canvas = window.readerPage.ui[id]
    return [...canvas.getContext('2d').getImageData(canvas.width / 2, canvas.height / 2, 1, 1).data.slice(0, 3)]
}"""
_WATCH_FOR_STREAMLITS_MESSAGE = """() => new MutationObserver(() => window.interrupted = true)
    .observe(document.body, {childList: true})"""
_PRESS_AS_THE_NEXT_APPEARS = """() => new MutationObserver((_, observer) => {
    observer.disconnect()
    document.body.dispatchEvent(new KeyboardEvent('keydown', {key: '3', bubbles: true}))
}).observe(window.readerPage.root, {attributeFilter: ['data-presentation']})"""


def coloured_sample(parent):
    exif = Image.Exif()
    exif[0x013B] = OWNER
    files = [
        save(
            parent / f"secret-name-{number}.jpg", np.full((90, 120, 3), (20 + 30 * number, 90, 10), np.uint8), exif=exif
        )
        for number in range(PHOTOGRAPHS)
    ]
    return write_drawn_sample(parent / "grading", files, (40, 25, 40)).folder


def on_screen(page):
    return round((page.evaluate(_COLOUR, "whole")[0] - 20) / 30)


def number_of(presentation):
    return int(presentation.image_id.split("/")[1])


def grades_of(folder, name):
    return [shown.grade for shown in GradeStore.find(folder).presentations(name) if shown.grade]


def press(page, key):
    page.keyboard.press(key)
    return wait_for_state(page, "ready", "held", "finished")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """Each test is a reader of its own."""
    folder = coloured_sample(tmp_path_factory.mktemp("sample"))
    readers = [f"--reader={name}" for name in ("keys", "wire", "tabs", "touch", "<b>other</b>")]
    with grading_server(folder, *readers) as server:
        yield server, folder


@pytest.fixture
def new_page(browser):
    contexts = []

    def opened(**options):
        contexts.append(browser.new_context(viewport=SIZE, **options))
        return contexts[-1].new_page()

    yield opened
    for context in contexts:
        context.close()


def test_three_readers_lose_and_misplace_no_grade_when_the_server_is_killed(tmp_path, new_page):
    folder, port = coloured_sample(tmp_path), free_port()
    flags = ["--reader=A", "--reader=B", "--reader=C", "--adjudicator=D"]

    def grade_for(name, number):
        return PROTOCOL_GRADES[4 if (name, number) == ("C", 2) else number % 5]

    def all_press():
        """The note and the grade both say which photograph was on the screen."""
        seen = {name: on_screen(page) for name, page in pages.items()}
        for name, page in pages.items():
            page.keyboard.type(f"n{seen[name]}\n")
        for name, page in pages.items():
            page.keyboard.press(str(1 + PROTOCOL_GRADES.index(grade_for(name, seen[name]))))

    def all_reach(state):
        for page in pages.values():
            wait_for_state(page, state)

    answers_lost = []

    def lose_the_answer(route):
        if not answers_lost:
            answers_lost.append(route.fetch().status)
        route.abort()

    with grading_server(folder, *flags, port=port) as server:
        links = {name: link_of(server, folder, name) for name in "ABCD"}
        pages = {name: open_reader(new_page(), links[name]) for name in "ABC"}
        for _ in range(2):
            all_press()
            all_reach("ready")
        # At the kill, A's third grade is stored but not confirmed, B's has not arrived, and C's is confirmed.
        pages["A"].route("**/grading/grade/*", lose_the_answer)
        pages["B"].route("**/grading/grade/*", lambda route: route.abort())
        all_press()
        wait_for_state(pages["C"], "ready")
        expect(pages["A"].locator("#detail")).to_contain_text("not saved yet")
        pages["C"].keyboard.type("nhalf a note ")
        pages["C"].evaluate(_WATCH_FOR_STREAMLITS_MESSAGE)
    assert [len(grades_of(folder, name)) for name in "ABC"] == [3, 2, 3]

    waiting = {name: on_screen(pages[name]) for name in "AB"}
    for name in "AB":
        pages[name].unroute("**/grading/grade/*")
        pages[name].keyboard.type("55")
        assert on_screen(pages[name]) == waiting[name]
    pages["C"].wait_for_function(
        "window.interrupted && !document.querySelector('[data-testid=stDialog]')", timeout=120_000
    )
    pages["C"].keyboard.type("3")
    expect(pages["C"].locator("#note")).to_have_value("half a note 3")
    with grading_server(folder, port=port) as server:
        for name in "AB":
            wait_for_state(pages[name], "held")
            assert press(pages[name], "5") == "held"
            pages[name].keyboard.press("Enter")
        pages["C"].reload()
        for _ in range(PHOTOGRAPHS + 1 - 3):
            all_reach("ready")
            all_press()
        all_reach("finished")
        expect(pages["A"].locator("#title")).to_contain_text("You have finished")

        adjudicator = open_reader(new_page(), links["D"])
        expect(adjudicator.locator("#count")).to_have_text("Photograph 1 of 1")
        assert on_screen(adjudicator) == 2
        assert adjudicator.locator("#grades [aria-pressed=true]").count() == 0
        assert press(adjudicator, "1") == "finished"
        adjudicator.goto(link_of(server, folder, ""))
        expect(adjudicator.locator("h1")).to_have_text("Grading is complete for 3 patients")
        process = psutil.Process(server.pid)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0

    store = GradeStore.find(folder)
    assert len(store.history()) == len(pd.read_csv(folder / "grading_log.csv")) == 3 * (PHOTOGRAPHS + 1) + 1
    for shown in store.presentations():
        if shown.reader != "D":
            assert (shown.note, shown.grade) == (str(number_of(shown)), grade_for(shown.reader, number_of(shown)))
    assert stored_decisions(store)["archive/2/secret-name-2.jpg"].label == "normal"


def test_no_stray_press_grades_and_going_back_corrects(running, new_page):
    server, folder = running
    page = open_reader(new_page(), link_of(server, folder, "keys"))
    first = on_screen(page)
    page.evaluate(_PRESS_AS_THE_NEXT_APPEARS)
    page.keyboard.down("1")
    wait_for_state(page, "ready")
    expect(page.locator("#status")).to_contain_text("not counted")
    page.keyboard.down("1")  # It is still held down, and repeats.
    page.keyboard.up("1")
    page.keyboard.press("Control+2")
    page.keyboard.type("n2 notches\n0,45\n")
    assert wait_for_state(page, "ready") and grades_of(folder, "keys") == ["nonglaucoma"]
    press(page, "2")

    page.keyboard.type("c7\n")
    expect(page.locator("#status")).to_contain_text("from 0 to 1")
    page.keyboard.press("Backspace")
    page.keyboard.press("Enter")
    press(page, "ArrowLeft")
    expect(page.locator("#ratio")).to_have_value("0.45")
    press(page, "ArrowLeft")
    assert on_screen(page) == first
    press(page, "4")
    expect(page.locator("#count")).to_contain_text("Photograph 3 of 7")
    history = [row[4:8] for row in GradeStore.find(folder).history() if row[1] == "keys"]
    assert history == [
        (1, "nonglaucoma", None, ""),
        (0, "probable glaucoma", 0.45, "2 notches"),
        (0, "anomalous", None, ""),
    ]


def test_a_tab_that_is_behind_overwrites_nothing(running, new_page):
    server, folder = running
    current, behind = (open_reader(new_page(), link_of(server, folder, "tabs")) for _ in range(2))
    press(current, "1")
    assert press(behind, "3") == "held"
    expect(behind.locator("#detail")).to_contain_text("another window")
    assert grades_of(folder, "tabs") == ["nonglaucoma"]
    behind.keyboard.press("Enter")
    wait_for_state(behind, "ready")
    assert on_screen(behind) == on_screen(current)


def test_by_touch_with_red_free_and_zoom(running, new_page):
    server, folder = running
    page = open_reader(new_page(has_touch=True), link_of(server, folder, "touch"))
    page.get_by_text("Red-free").tap()
    assert page.evaluate(_COLOUR, "disc") == page.evaluate(_COLOUR, "whole") == pytest.approx([2.5 * 90] * 3, abs=4)
    view = "(({x, y, width}) => [x, y, width])(window.readerPage.viewer.disc)"
    assert page.evaluate(view) == [60, 45, 56]
    page.get_by_label("Zoom in").tap()
    box = page.locator("#whole").bounding_box()
    page.touchscreen.tap(box["x"] + box["width"] / 4, box["y"] + box["height"] / 2)
    assert page.evaluate(view) == pytest.approx([30, 45, 40], abs=0.5)
    page.locator("#grades").get_by_text("Definite glaucoma").tap()
    expect(page.locator("#count")).to_contain_text("Photograph 2 of 7")
    assert grades_of(folder, "touch") == ["definite glaucoma"]


def test_nothing_that_unblinds_crosses_the_wire(running, new_page):
    server, folder = running
    store = GradeStore.find(folder)
    others = store.presentations("<b>other</b>")
    for shown in others:
        store.record(Submission(shown.id, shown.id, None, "anomalous", 0.987, "private remark"))
    page, responses, received = new_page(), [], []
    page.on("response", lambda response: responses.append(response))
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: received.append(bytes(frame))))
    pictures = []

    def relay(route):
        response = route.fetch()
        pictures.append(response.body())
        route.fulfill(response=response)

    page.route("**/grading/picture/*", relay)
    open_reader(page, link_of(server, folder, "wire"))
    while press(page, "1") != "finished":
        pass
    for response in responses:
        received.append(f"{response.url} {response.headers}".encode())
        if not urlparse(response.url).path.startswith(("/static/", "/grading/picture/")) and response.url.startswith(
            "http"
        ):
            received.append(response.body())
    wire = b"".join(received + pictures)
    assert b'"grade":"nonglaucoma"' in wire and b"wire" in wire  # The answers and Streamlit's messages were caught.
    secrets = ["secret-name", "patient-", "archive", STRATUM, "vendor", OWNER, str(folder.parent), "private remark"]
    secrets += ["0.987", "<b>other", '"grade":"anomalous"', "is_repeat", others[0].id]
    secrets += [photograph.digest for photograph in store.photographs()]
    secrets += [person.token for person in store.people() if person.name != "wire"]
    assert [secret for secret in secrets if secret.encode() in wire] == []
    assert len(pictures) >= PHOTOGRAPHS + 1 and not any(Image.open(io.BytesIO(jpeg)).getexif() for jpeg in pictures)
    assert {urlparse(response.url).netloc for response in responses} - {""} == {urlparse(server.address).netloc}


def test_a_wrong_or_missing_link_shows_nothing(running, new_page):
    server, folder = running
    store, page = GradeStore.find(folder), new_page()
    tokens = {person.name: person.token for person in store.people()}
    for query in ("", f"?key={tokens['keys'][:-1]}é"):
        page.goto(f"{server.address}/{query}")
        expect(page.locator("h1")).to_have_text("This link opens nothing")
        assert page.locator("canvas, table").count() == 0
    shown = store.presentations("keys")[-1]
    sent = {"id": "0" * 32, "replaces": None, "grade": "anomalous", "ratio": None, "note": "", "seconds": 1}

    def status(path, key, body=None):
        options = {"headers": {"X-Grading-Key": key}, "method": "POST" if body else "GET", "data": body}
        return page.request.fetch(f"{server.address}/grading/{path}", **options).status

    assert status(f"picture/{shown.id}", tokens["keys"]) == 200
    assert [status("list", key) for key in ("", "wrong", tokens[""])] == [404] * 3
    for key in ("", "wrong", tokens[""], tokens["tabs"]):
        assert status(f"picture/{shown.id}", key) == status(f"grade/{shown.id}", key, sent) == 404
    for fault in ({"grade": "perhaps"}, {"ratio": 1.5}, {"note": "x" * 2001}):
        assert status(f"grade/{shown.id}", tokens["keys"], sent | fault) == 400
    assert store.presentations("keys")[-1].grade is None
    listening = {link.laddr.ip for link in psutil.Process(server.pid).net_connections() if link.status == "LISTEN"}
    assert listening == {"127.0.0.1"}
