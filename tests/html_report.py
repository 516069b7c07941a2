"""Opens the HTML report in headless Chromium, and uses it as a reader would."""

import argparse
import base64
import fcntl
import json
import os
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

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


class Page(unittest.TestCase):
    tool: Path

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        cls.addClassCleanup(folder.cleanup)
        cls.folder = Path(folder.name)
        cls.browser = Browser(cls.folder / "profile")
        cls.addClassCleanup(cls.browser.close)

    def run_tool(self, *arguments):
        done = subprocess.run([self.tool, *arguments], cwd=self.folder, capture_output=True)
        self.assertEqual(done.returncode, 0, done.stderr)

    def show_file(self, name):
        page = self.folder / f"{self.id()}.html"
        self.run_tool(name, "--report", page)
        self.browser.open(page)

    def show(self, text):
        (self.folder / "model.txt").write_text(text)
        self.show_file("model.txt")

    def column(self, number):
        return self.browser.texts(f".operators td:nth-child({number})")

    def pointed(self, across, down):
        self.browser.mouse("canvas", "Moved", across=across, down=down)
        return self.browser.texts(".pointed")[0]

    def tearDown(self):
        complaints = ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")
        self.assertEqual(self.browser.seen(*complaints), [])
        self.assertEqual(len(self.browser.seen("Network.requestWillBeSent")), 1)

    def test_the_table_sorts_by_number_and_filters(self):
        self.show(LAYERS)
        self.assertEqual(self.column(5), ["800", "2,000", "40"])
        self.browser.click("th:nth-child(5) button")
        self.assertEqual(self.column(3), ["large", "middle", "small"])
        self.browser.click("th:nth-child(5) button")
        self.assertEqual(self.column(3), ["small", "middle", "large"])
        self.browser.click("input")
        self.browser.call("Input.insertText", text="LAR")
        self.assertEqual(self.column(3), ["large"])

    def test_the_chart_names_its_blocks_and_follows_the_theme(self):
        self.show(LAYERS)
        self.assertIn("'middle' f32[1,100]: 400 bytes at offset", self.pointed(0.5, 0.5))
        pictures = set()
        for theme in ("dark", "light"):
            feature = {"name": "prefers-color-scheme", "value": theme}
            self.browser.call("Emulation.setEmulatedMedia", features=[feature])
            pictures.add(self.browser.screenshot())
        self.assertEqual(len(pictures), 2)

    def test_a_dynamic_model_states_the_sizes_of_its_chart(self):
        self.show(LAYERS.replace("f32[1,8]", "f32[1,seq,8]"))
        self.assertEqual(self.column(5), ["800*seq", "2000*seq", "40*seq"])
        self.assertIn("for the example seq=256", " ".join(self.browser.texts("p")))
        self.assertIn("'middle' f32[seq,100]: 102,400 bytes", self.pointed(0.5, 0.5))

    def test_names_stay_text(self):
        self.show(HOSTILE)
        self.pointed(0.5, 0.5)
        self.assertEqual(self.column(2) + self.column(3), [SCRIPT, IMAGE + "\\xff"])
        self.assertIn(SCRIPT, self.browser.texts(".cards td"))
        found = "[window.hit, document.images.length, document.scripts.length]"
        self.assertEqual(self.browser.evaluate(found), [None, 0, 2])

    def test_a_large_model_is_paged_and_zooms(self):
        body = "".join(f"%t{i + 1} = RELU(%t{i})\n" for i in range(10_000))
        self.show(f"graph main(%t0: f32[n]) {{ {body} return %t10000 }}")
        self.browser.click(".more")
        self.assertEqual(len(self.column(1)), 400)
        self.browser.click("th button")
        self.assertEqual(self.column(1)[0], "9999")
        self.assertRegex(self.pointed(0.95, 0.5), r"RELU #9\d\d\d:")
        self.browser.mouse("canvas", "Pressed", across=0.0)
        self.browser.mouse("canvas", "Moved", "Released", across=0.1)
        self.assertRegex(self.pointed(0.95, 0.5), r"RELU #\d\d\d:")

    def test_one_page_covers_a_bundle(self):
        (self.folder / "model.txt").write_text(LAYERS)
        self.run_tool("model.txt", "model.tflite")
        with zipfile.ZipFile(self.folder / "both.task", "w") as bundle:
            for name in ("first", "second"):
                bundle.write(self.folder / "model.tflite", f"{name}.tflite")
        self.show_file("both.task")
        self.assertEqual(
            [name.split(".")[0] for name in self.browser.texts("h1")], ["first", "second"]
        )
        self.assertEqual(self.column(5), ["800", "2,000", "40"] * 2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path)
    args, others = parser.parse_known_args()
    Page.tool = args.tool.resolve()
    unittest.main(argv=[sys.argv[0], *others])
