"""The console, in Chromium."""

import http.server
import json
import re
import threading

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=\"document.title='hacked'\"><b>bold</b>"
WORKFLOW = """
document: {dsl: 1.0.3, namespace: shop, name: order, version: 1.0.0}
do:
  - check: {run: {shell: {command: test -e mended}}}
  - pause: {wait: PT1H}
"""


def status(page):
    return page.locator(".title .badge")


def test_a_job_is_submitted_with_an_override_and_its_numbers_move(page):
    page.get_by_role("link", name="Submit a job").press("Enter")
    page.get_by_label("Flow or workflow").fill("threading: {model: manual}\nsteps: [generate: {}, dealy: 20ms]")
    page.get_by_label("Job id").fill("slow")
    page.get_by_label("Model").select_option("dynamic")
    page.get_by_label("Threads").fill("3")
    page.get_by_label("Elastic").select_option("false")
    page.get_by_label("Threads").press("Enter")
    expect(page.locator("#submit .mistake")).to_contain_text("flow.yaml:2:23: there is no verb dealy")
    page.get_by_label("Flow or workflow").fill("threading: {model: manual}\nsteps: [generate: {}, delay: 20ms]")
    page.get_by_role("button", name="Submit").press("Enter")

    expect(page.locator("#model")).to_have_text("dynamicfrom submission")
    expect(page.locator("#threads")).to_have_text("3fixed")
    expect(page.locator(".step.slowest")).to_contain_text(re.compile(r"delay-2.*[1-9]\d*/s.*level 3.*bottleneck"))
    link = page.locator("#steps").get_by_role("link", name="delay-2")
    link.focus()
    received = page.locator("#steps tbody tr").nth(1).locator("td").nth(1)
    expect(received).not_to_have_text(received.inner_text())
    expect(link).to_be_focused()
    expect(page.get_by_role("img", name="messages a second and level over time").locator("svg")).to_be_visible()

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Cancel job").press("Enter")
    expect(status(page)).to_have_text("cancelled")


def await_refreshes(page, count=2):
    for _ in range(count + 1):
        with page.expect_response(re.compile("/console/")):
            pass


def test_what_is_typed_in_the_form_stays(page):
    page.get_by_role("link", name="Submit", exact=True).click()
    page.get_by_label("Flow or workflow").fill("steps: [generate: 1]")
    page.get_by_label("Job id").fill("slowly")
    await_refreshes(page)
    expect(page.get_by_label("Job id")).to_be_focused()
    expect(page.get_by_label("Flow or workflow")).to_have_value("steps: [generate: 1]")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("slowly")


def test_the_focus_stays_on_its_row_while_the_list_changes(page, server):
    server.submit("order-1", WORKFLOW)
    page.get_by_role("link", name="Instances").click()
    page.get_by_role("link", name="order-1").focus()
    server.submit("order-2", WORKFLOW)
    expect(page.get_by_role("link", name="order-2")).to_be_visible()
    expect(page.get_by_role("link", name="order-1")).to_be_focused()


def test_a_call_that_runs_one_at_a_time_is_marked_and_explained(page, server):
    server.submit("post", "steps: [generate: {}, {name: call, run: [sleep, '0.5']}]")
    page.get_by_role("link", name="post").click()
    advice = re.compile("call takes one message at a time, because it has effects.*concurrency: auto")
    expect(page.locator("#bottleneck")).to_contain_text(advice)
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Cancel job").click()
    expect(status(page)).to_have_text("cancelled")
    expect(page.locator("#bottleneck")).to_contain_text(advice)
    assert page.locator(".card:has(#steps)").evaluate("card => card.scrollWidth <= card.clientWidth")


def test_a_failure_inside_a_scope_counts_once(page, server):
    server.submit("load", "dead_letter: dead.jsonl\nsteps: [generate: 3, scope: {steps: [map: error]}]")
    expect(page.locator("#job-load .badge")).to_have_text("finished")
    expect(page.locator("#job-load td").nth(5)).to_have_text("3dead letters: 3")


def test_a_tap_says_when_it_has_ended_and_keeps_its_samples(page, server):
    flow = "steps: [generate: {every: 50ms}, {name: check, run: [test, '!', -e, broken]}]"
    server.submit("ticks", flow)
    page.get_by_role("link", name="ticks").click()
    for end in [lambda: server.submit("ticks", flow), (server.folder / "broken").touch]:
        page.get_by_role("button", name="Tap check").click()
        expect(page.locator("#samples p")).to_be_empty()
        expect(page.locator("#samples li").first).to_be_visible()
        end()
        expect(page.locator("#samples p")).to_contain_text("The tap has ended")
    expect(status(page)).to_have_text("failed")
    expect(page.locator("#samples li").first).to_be_visible()


def test_it_says_when_the_server_is_silent(page):
    held = []
    page.route("**/console/**", lambda route: held.append(route), times=1)
    expect(page.locator("#trouble")).to_contain_text("this page is out of date")
    held[0].continue_()
    expect(page.locator("#trouble")).to_be_hidden()


def test_files_travel_with_the_form(page, server):
    def file(name, text):
        return {"name": name, "mimeType": "text/yaml", "buffer": text.encode()}

    page.get_by_role("link", name="Submit", exact=True).click()
    page.get_by_label("Or open its file").set_input_files(
        file(
            "main.yaml", "params: {n: 1}\nsteps: [generate: '${ $params.n }', scope: part.yaml, write_file: out.jsonl]"
        )
    )
    expect(page.get_by_label("Flow or workflow")).to_have_value(re.compile("part.yaml"))
    page.get_by_label("Files that it refers to").set_input_files(file("part.yaml", "steps: [map: . * 2]"))
    page.get_by_label("Parameters").fill("n=3")
    page.get_by_role("button", name="Submit").click()
    expect(status(page)).to_have_text("finished")
    assert (server.folder / "out.jsonl").read_text() == "0\n2\n4\n"


def test_an_instance_is_resumed_and_terminated(page, server):
    server.submit("order-7", WORKFLOW)
    page.get_by_role("link", name="Instances").click()
    page.get_by_role("link", name="faulted").click()
    page.get_by_role("link", name="order-7").click()
    expect(page.locator("#history")).to_contain_text(re.compile("/do/0/check.*faulted"))
    (server.folder / "mended").touch()
    page.get_by_role("button", name="Resume").press("Enter")
    expect(status(page)).to_have_text("waiting")
    expect(page.locator("main")).to_be_focused()
    expect(page.locator("#history")).to_contain_text(re.compile("/do/0/check.*completed"))
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Terminate").click()
    expect(status(page)).to_have_text("cancelled")


def test_a_dead_letter_is_shown_as_text_and_replayed(page, server):
    (server.folder / "in.jsonl").write_text(json.dumps({"note": MARKUP, "password": "open sesame"}))
    steps = "[read_file: in.jsonl, run: {command: [test, -e, mended], into: ran}, map: .note, write_file: out.txt]"
    server.submit("load", f"dead_letter: dead.jsonl\nsteps: {steps}")
    page.get_by_role("link", name="load").click()
    page.get_by_role("link", name="Dead letters (1)").click()
    expect(page.locator("#letters pre")).to_have_text(json.dumps({"note": MARKUP, "password": "***"}, separators=",:"))
    expect(page.locator("main img, main b")).to_have_count(0)
    (server.folder / "mended").touch()
    page.get_by_role("button", name="Replay all").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("load.replay")
    expect(status(page)).to_have_text("finished")
    assert (server.folder / "out.txt").read_text() == MARKUP + "\n"
    page.get_by_role("link", name="Dead letters").click()
    expect(page.get_by_role("heading", name="No dead letters")).to_be_visible()


def test_the_letter_of_a_faulted_workflow_leads_to_its_instance(page, server):
    flow = "dead_letter: dead.jsonl\nsteps: [generate: 1, workflow: {file: order.yaml, id: 'order-${ . }'}]"
    submission = {"id": "load", "file": "flow.yaml", "files": {"flow.yaml": flow, "order.yaml": WORKFLOW}}
    server.fetch("/api/v1/jobs", json.dumps(submission).encode())
    page.get_by_role("link", name="load").click()
    page.get_by_role("link", name="Dead letters (1)").click()
    expect(page.locator("#faults")).to_contain_text("press Resume")
    expect(page.get_by_role("button", name="Replay all")).to_have_count(0)
    page.get_by_role("link", name="Instance order-0").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()


def test_markup_in_names_and_samples_stays_text(page, server):
    name = "<b>x<i>"
    step = {"map": json.dumps(MARKUP), "name": name, "pool": name}
    server.submit(name, json.dumps({"pools": {name: {"threads": 1}}, "steps": [{"generate": {"every": "10ms"}}, step]}))
    page.get_by_role("link", name=name).click()
    page.get_by_role("button", name=f"Tap {name}").click()
    expect(page.locator("#samples li").first).to_have_text(json.dumps(MARKUP))
    expect(page.locator("main img, main b")).to_have_count(0)
    page.get_by_role("link", name="Pools").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Pools")
    page.get_by_role("link", name=name).click()
    expect(page.locator("#advice svg")).to_contain_text(f"pool `{name}`")
    expect(page.locator("main b")).to_have_count(0)


def test_it_says_when_a_job_is_unknown_the_token_wrong_or_the_server_gone(page, server):
    page.goto(f"{server.url}/#/jobs/other")
    expect(page.locator("#trouble")).to_contain_text("there is no job other")
    expect(page.locator("#trouble code").first).to_have_text("other")
    page.route("**/console/**", lambda route: route.abort())
    page.get_by_role("link", name="Locks").click()
    expect(page.locator("#trouble")).to_have_text("The server cannot be reached.")
    page.unroute("**/console/**")
    expect(page.get_by_role("heading", name="No lock is held")).to_be_visible()
    expect(page.locator("#trouble")).to_be_hidden()
    page.goto(f"{server.url}/#token=wrong")
    expect(page.locator("#sign-in .mistake")).to_have_text("The server does not take this token.")


def test_another_site_in_the_same_browser_cannot_submit(page, server):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        body = json.dumps({"file": "f", "files": {"f": "steps: [generate: 1]"}})
        script = """async ([url, body]) => {
            await fetch(url, {method: "POST", mode: "no-cors", credentials: "include", body});
            return [sessionStorage.length, localStorage.length, document.cookie];
        }"""
        assert page.evaluate(script, [f"{server.url}/api/v1/jobs", body]) == [0, 0, ""]
        other.shutdown()
    assert server.fetch("/api/v1/jobs") == b"[]"
