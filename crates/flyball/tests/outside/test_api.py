"""The metrics under promtool, and the API under schemathesis."""

import subprocess
import sys

FLOW = "dead_letter: dead.jsonl\nsteps: [generate: {every: 50ms}, {map: 1 / (. % 5), name: 'a \"b\"'}]"


def test_promtool_accepts_the_metrics(server):
    server.submit("ticks", FLOW)
    metrics = server.fetch("/metrics")
    assert b'flyball_step_sent_total{job_id="ticks",step="a \\"b\\""}' in metrics
    subprocess.run(["promtool", "check", "metrics"], input=metrics, check=True)


def test_schemathesis_finds_no_server_error_and_no_answer_that_departs_from_the_description(server):
    server.submit("0", FLOW)
    (server.folder / "openapi.json").write_bytes(server.fetch("/api/v1/openapi.json"))
    checks = "not_a_server_error,response_schema_conformance,content_type_conformance,ignored_auth"
    command = [sys.executable, "-m", "schemathesis.cli", "run", "openapi.json", "--url", server.url, "--checks", checks]
    flags = ["--header", f"Authorization: Bearer {server.token}", "--seed", "1", "--max-examples", "40"]
    subprocess.run([*command, *flags], cwd=server.folder, check=True)
