"""Writes the corpus's texts to corpus/FORMAT/, for the fuzzer to start from."""

import json
from pathlib import Path

here = Path(__file__).parent
for name in ["printed", "pasted", "edges", "rust", "runners", "mlir", "autograph"]:
    with open(here.parent / "tests" / "corpus" / f"{name}.jsonl", encoding="utf-8") as lines:
        for record in map(json.loads, lines):
            folder = here / "corpus" / record["format"]
            folder.mkdir(parents=True, exist_ok=True)
            (folder / record["id"]).write_bytes(record["text"].encode())
