"""The Python snippets of these pages run as they stand."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize(
    ("page", "result"), [("pose.md", "people"), ("datasets.md", "coco"), ("hands.md", "labels")]
)
def test_snippets_run(page, result):
    names = {}
    for snippet in re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S):
        exec(snippet, names)
    assert len(names[result])
