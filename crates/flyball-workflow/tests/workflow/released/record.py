"""Records what a released binary (so far b794997) stores for each workflow here. Usage: record.py FLYBALL

A recording that is there is never made again: it stands for the state in users' databases.
"""

import json
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
# Long enough for each workflow to reach its long wait.
SECONDS = 2.5


def record(flyball: str, workflow: Path) -> dict:
    with tempfile.TemporaryDirectory() as state:
        try:
            subprocess.run(
                [flyball, "run", workflow, "--state", state], timeout=SECONDS, stdin=subprocess.DEVNULL, check=False
            )
        except subprocess.TimeoutExpired:
            pass
        database = sqlite3.connect(Path(state, "state.db"))
        query = "SELECT state, files FROM instances JOIN definitions ON definition = definitions.number WHERE instances.number = 1"
        instance, library = database.execute(query).fetchone()
        parts = database.execute("SELECT part, value FROM parts WHERE instance = 1").fetchall()
        history = [notes for (notes,) in database.execute("SELECT notes FROM history WHERE instance = 1 ORDER BY turn")]
        return {"library": library, "state": instance, "parts": parts, "history": history}


for workflow in sorted(HERE.glob("*.yaml")):
    recording = workflow.with_suffix(".json")
    if not recording.exists():
        recording.write_text(json.dumps(record(sys.argv[1], workflow), indent=1) + "\n")
