"""Fills a target's corpus from the project's tests, examples and manual. Usage: seeds.py TARGET FOLDER"""

import hashlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MAX_BYTES = 1024
RUST_STRING = re.compile(r"""'(?:\\.|[^\\'])'|r(#+)"(.*?)"\1|"((?:\\.|[^"\\])*)\"""", re.DOTALL)
CODE_BLOCK = re.compile(r"^```[^\n]*\n(.*?)^```", re.DOTALL | re.MULTILINE)
ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\n": ""}

# For each target: the files that its seeds are in, and what a seed looks like.
TARGETS = {
    "json": (["crates/flyball-json/tests/*.rs", "crates/flyball/tests/cli/json.rs", "examples/*.jsonl"], r"^[\[{]"),
    "csv": (["crates/flyball-codec/tests/**/*.rs", "crates/flyball/tests/cli/c*.rs"], r"^[^:{\n]*[,;\t|].*\n"),
    "xml": (["crates/flyball-codec/tests/**/*.rs", "crates/flyball/tests/cli/xml.rs", "examples/*.xml"], r"^<"),
    "jq": (["crates/flyball-jq/tests/jq/*", "crates/flyball-jq/src/builtins/prelude.jq"], r"[.|(\[]"),
    "yaml": (["crates/flyball-yaml/tests/*.rs", "examples/*.yaml", "docs/**/*.md"], r"^[^$]*\w: "),
}


def texts(path: Path) -> Iterator[str]:
    text = path.read_text()
    if path.suffix == ".rs":
        for _, raw, quoted in RUST_STRING.findall(text):
            yield raw or re.sub(r"(?s)\\(.)", lambda escape: ESCAPES.get(escape[1], escape[1]), quoted)
    elif path.suffix == ".md":
        yield from CODE_BLOCK.findall(text)
    elif path.suffix in (".txt", ".jq", ".jsonl"):
        for line in text.splitlines():
            yield line.split(" →")[0]
    else:
        yield text


def main(target: str, corpus: Path) -> None:
    patterns, shape = TARGETS[target]
    corpus.mkdir(parents=True, exist_ok=True)
    # The first byte chooses the settings.
    prefix = b"\0" if target == "csv" else b""
    for path in (path for pattern in patterns for path in ROOT.glob(pattern)):
        for text in texts(path):
            if re.search(shape, text):
                seed = prefix + text.encode()[:MAX_BYTES]
                (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
