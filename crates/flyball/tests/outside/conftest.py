"""A server of the debug build, for the tests that look at it through other programs."""

import json
import os
import shutil
import subprocess
import urllib.request
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).resolve().parents[4]
FLYBALL = ROOT / "target" / "debug" / "flyball"
TOKEN = "a-token-for-tests"

expect.set_options(timeout=60_000)


class Server:
    def __init__(self, folder, url):
        self.folder, self.url, self.token = folder, url, TOKEN

    def fetch(self, path, body=None):
        request = urllib.request.Request(self.url + path, body, {"Authorization": f"Bearer {TOKEN}"})
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()

    def submit(self, job, text):
        self.fetch("/api/v1/jobs", json.dumps({"id": job, "file": "flow.yaml", "files": {"flow.yaml": text}}).encode())


@pytest.fixture
def server(tmp_path):
    environment = {**os.environ, "FLYBALL_TOKEN": TOKEN, "XDG_STATE_HOME": str(tmp_path)}
    command = [FLYBALL, "serve", "--listen", "0"]
    with (
        (tmp_path / "log").open("w") as log,
        subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True) as process,
    ):
        try:
            url = process.stderr.readline().split()[-1]
            with subprocess.Popen(["cat"], stdin=process.stderr, stdout=log):
                yield Server(tmp_path, url)
                has_survived = process.poll() is None
                process.kill()
        finally:
            process.kill()
    assert has_survived
    assert "panicked" not in (tmp_path / "log").read_text()


@pytest.fixture(scope="session")
def browser():
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    chromium = os.environ.get("FLYBALL_CHROMIUM") or shutil.which("chromium")
    assert chromium, "install Chromium, or name it in FLYBALL_CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def page(browser, server):
    """Signed in by keyboard. Any error of a script, and anything that the page's policy has had to block, fails the test."""
    page, errors = browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.on("pageerror", errors.append)
    page.on("console", lambda line: errors.append(line.text) if "Content Security Policy" in line.text else None)
    page.on(
        "request", lambda request: None if request.url.startswith("http://127.0.0.1:") else errors.append(request.url)
    )
    page.goto(server.url)
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type(TOKEN + "\n")
    expect(page.get_by_role("heading", name="No jobs yet")).to_be_visible()
    yield page
    page.close()
    assert not errors
