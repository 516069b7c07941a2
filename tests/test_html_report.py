"""Opens the HTML report in headless Chromium, and uses it as a reader would."""

import base64
import fcntl
import json
import os
import re
import zipfile

import pytest

LAYERS = """
graph main(%x: f32[1,8]) {
  %middle = FULLY_CONNECTED(%x, f32[100,8]{1}, _)
  %large = FULLY_CONNECTED(%middle, f32[20,100]{1}, _)
  %small = FULLY_CONNECTED(%large, f32[2,20]{1}, _)
  return %small
}
"""
IMAGE = "<img src=x onerror=window.hit=1>"
SCRIPT = "</script><script>window.hit=1</script><!--"
HOSTILE = f"""
graph "{IMAGE}" (%0 "{SCRIPT}": f32[n]) {{
  %1 "{IMAGE}\\xff" = CUSTOM "{SCRIPT}"(%0)
  return %1
}}
"""


class Browser:
    """One tab, driven by the DevTools protocol over a pair of pipes."""

    def __init__(self, profile):
        commands, self.commands = os.pipe()
        self.answers, answers = os.pipe()
        # Chromium wants its ends as descriptors 3 and 4, so they start out of the way.
        ends = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 10) for end in (commands, answers)]
        flags = "--headless --no-sandbox --disable-gpu --disable-background-networking"
        self.process = os.posix_spawnp(
            "chromium",
            [
                "chromium",
                *flags.split(),
                "--host-resolver-rules=MAP * ~NOTFOUND",
                "--remote-debugging-pipe",
                "--window-size=1280,900",
                f"--user-data-dir={profile}",
                "about:blank",
            ],
            os.environ,
            file_actions=[
                (os.POSIX_SPAWN_DUP2, ends[0], 3),
                (os.POSIX_SPAWN_DUP2, ends[1], 4),
                (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
            ],
        )
        for end in (commands, answers, *ends):
            os.close(end)
        self.unread, self.events, self.session = b"", [], {}
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **tab, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            more = os.read(self.answers, 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **params):
        request = {"id": 1, "method": method, "params": params, **self.session}
        os.write(self.commands, json.dumps(request).encode() + b"\0")
        while "id" not in (message := self.receive()):
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def seen(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    def open(self, path):
        self.events = []
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.events.append(self.receive())

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({selector!r})].map(e=>e.textContent)")

    def mouse(self, selector, *steps, across=0.5, down=0.5):
        box = self.evaluate(
            f"{{ const e = document.querySelector({selector!r});"
            "e.scrollIntoView({block: 'center'}); e.getBoundingClientRect().toJSON() }"
        )
        x, y = box["x"] + across * box["width"], box["y"] + down * box["height"]
        for step in steps:
            kind = f"mouse{step}"
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def click(self, selector):
        self.mouse(selector, "Pressed", "Released")

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def close(self):
        os.close(self.commands)
        os.waitpid(self.process, 0)
        os.close(self.answers)


class Page:
    def __init__(self, tool, browser):
        self.tool, self.browser = tool, browser

    def show_file(self, name):
        self.tool.run(name, "--report", "report.html")
        self.browser.open(self.tool.folder / "report.html")

    def show(self, text):
        (self.tool.folder / "model.txt").write_text(text)
        self.show_file("model.txt")

    def column(self, number):
        return self.browser.texts(f".operators td:nth-child({number})")

    def pointed(self, across, down):
        self.browser.mouse("canvas", "Moved", across=across, down=down)
        return self.browser.texts(".pointed")[0]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def page(tool, browser):
    """No page may complain, or load anything but itself."""
    yield Page(tool, browser)
    complaints = ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")
    assert browser.seen(*complaints) == []
    assert len(browser.seen("Network.requestWillBeSent")) == 1


def test_the_table_sorts_by_number_and_filters(page, browser):
    page.show(LAYERS)
    assert page.column(5) == ["800", "2,000", "40"]
    browser.click("th:nth-child(5) button")
    assert page.column(3) == ["large", "middle", "small"]
    browser.click("th:nth-child(5) button")
    assert page.column(3) == ["small", "middle", "large"]
    browser.click("input")
    browser.call("Input.insertText", text="LAR")
    assert page.column(3) == ["large"]


def test_the_chart_names_its_blocks_and_follows_the_theme(page, browser):
    page.show(LAYERS)
    assert "'middle' f32[1,100]: 400 bytes at offset" in page.pointed(0.5, 0.5)
    pictures = set()
    for theme in ("dark", "light"):
        feature = {"name": "prefers-color-scheme", "value": theme}
        browser.call("Emulation.setEmulatedMedia", features=[feature])
        pictures.add(browser.screenshot())
    assert len(pictures) == 2


def test_a_dynamic_model_states_the_sizes_of_its_chart(page, browser):
    page.show(LAYERS.replace("f32[1,8]", "f32[1,seq,8]"))
    assert page.column(5) == ["800*seq", "2000*seq", "40*seq"]
    assert "for the example seq=256" in " ".join(browser.texts("p"))
    assert "'middle' f32[seq,100]: 102,400 bytes" in page.pointed(0.5, 0.5)


def test_names_stay_text(page, browser):
    page.show(HOSTILE)
    page.pointed(0.5, 0.5)
    assert page.column(2) + page.column(3) == [SCRIPT, IMAGE + "\\xff"]
    assert SCRIPT in browser.texts(".cards td")
    found = "[window.hit, document.images.length, document.scripts.length]"
    assert browser.evaluate(found) == [None, 0, 2]


def test_a_large_model_is_paged_and_zooms(page, browser):
    body = "".join(f"%t{i + 1} = RELU(%t{i})\n" for i in range(10_000))
    page.show(f"graph main(%t0: f32[n]) {{ {body} return %t10000 }}")
    browser.click(".more")
    assert len(page.column(1)) == 400
    browser.click("th button")
    assert page.column(1)[0] == "9999"
    assert re.search(r"RELU #9\d\d\d:", page.pointed(0.95, 0.5))
    browser.mouse("canvas", "Pressed", across=0.0)
    browser.mouse("canvas", "Moved", "Released", across=0.1)
    assert re.search(r"RELU #\d\d\d:", page.pointed(0.95, 0.5))


def test_one_page_covers_a_bundle(tool, page, browser):
    (tool.folder / "model.txt").write_text(LAYERS)
    tool.run("model.txt", "model.tflite")
    with zipfile.ZipFile(tool.folder / "both.task", "w") as bundle:
        for name in ("first", "second"):
            bundle.write(tool.folder / "model.tflite", f"{name}.tflite")
    page.show_file("both.task")
    assert [name.split(".")[0] for name in browser.texts("h1")] == ["first", "second"]
    assert page.column(5) == ["800", "2,000", "40"] * 2
