"""The files in `deploy`, under the tools that read them."""

import json
import re
import subprocess
import time

from conftest import FLYBALL, ROOT

RULES = ROOT / "deploy" / "alerts.yaml"


def test_promtool_accepts_the_rules_and_they_fire_on_a_real_server_s_metrics(server):
    subprocess.run(["promtool", "check", "rules", "--lint-fatal", RULES], check=True)
    server.submit("bad", "steps: [generate: 1, map: error]")
    deadline = time.monotonic() + 60
    while 'flyball_job_failed{job_id="bad"} 1' not in (metrics := server.fetch("/metrics").decode()):
        assert time.monotonic() < deadline
    subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)
    for name in re.findall(r"flyball_\w+", RULES.read_text()):
        assert f"# TYPE {name} " in metrics

    samples = [line.rsplit(" ", 1) for line in metrics.splitlines() if line.startswith("flyball_job_failed")]
    alert = {
        "exp_labels": {"severity": "critical", "job_id": "bad"},
        "exp_annotations": {"summary": "The job bad has failed, and will not restart"},
    }
    case = {
        "input_series": [{"series": series, "values": value} for series, value in samples],
        "alert_rule_test": [{"eval_time": "1m", "alertname": "FlyballJobFailed", "exp_alerts": [alert]}],
    }
    (server.folder / "test.json").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [case]}))
    subprocess.run(["promtool", "test", "rules", server.folder / "test.json"], check=True)


def test_systemd_finds_nothing_wrong_with_the_unit(tmp_path):
    unit = tmp_path / "flyball.service"
    unit.write_text((ROOT / "deploy" / unit.name).read_text().replace("/usr/local/bin/flyball", str(FLYBALL)))
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True, check=True)
    assert unit.name not in verified.stderr
