import re
from pathlib import Path

import pyarrow as pa


def rows(frame):
    return sorted((tuple(row.values()) for row in pa.table(frame).to_pylist()), key=repr)


def ids(*values):
    return pa.table({"id": pa.array(values, pa.int64())})


def run_examples(page, **names):
    text = (Path(__file__).parents[3] / "docs" / page).read_text()
    examples = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert examples
    exec(compile("".join(examples), page, "exec"), names)  # noqa: S102
