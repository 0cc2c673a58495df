"""check_notebook.py NOTEBOOK: the executed example shows what it promises, and shows it once."""

import json
import sys
from pathlib import Path

cells = json.loads(Path(sys.argv[1]).read_text())["cells"]
shown = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
texts = ["".join(data.get("text/plain", "")) for data in shown]
pages = ["".join(data["text/html"]) for data in shown if "text/html" in data]

bars = [text for text in texts if "flights.csv:" in text]
assert bars and all(bar.startswith("[stderr:0]") for bar in bars), bars
for expected in (
    "350,217,607 miles in 12 months",
    "1040 miles long, give or take 733",
    "Look first at",
    "rank 1 failed",
    "ranks still at work: 2",
):
    assert "".join(texts).count(expected) == 1, (expected, texts)
for title in ("rankwise.Table", "rankwise.NcFile", "Context", "Flop report", "Profile of 2 ranks"):
    assert any(title in page for page in pages), (title, pages)
