"""Tests against other programs: a browser, which `.ci/run` installs, and Spark, which `.ci/full` does."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BINARY = os.environ.get("WAVETANK", ROOT / "target/debug/wavetank")


@pytest.fixture
def wavetank(tmp_path):
    """Runs a command in the test's folder, and returns its JSON."""

    def run(*arguments, status=0):
        command = [Path(BINARY).absolute(), *map(str, arguments), "--json"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr + done.stdout
        return json.loads(done.stdout)

    return run


@pytest.fixture
def hostile(tmp_path):
    """A scenario in which everything that has a name has one that is HTML."""
    name = "</script><img src=x onerror=alert(1)>"
    (tmp_path / "hostile.toml").write_text(f"""
        engine.job_order = "fair"
        fault = [{{ kind = "task-error", on = {{ event = "task-started" }}, after = "50ms" }}]
        [[job]]
        name = "{name}"
        pool = "{name}"
        vertex = [{{ name = "{name}", slot_sharing_group = "{name}" }}, {{ name = "<!--<script>" }}]
        edge = [{{ from = "{name}", to = "<!--<script>" }}]
    """)
    return name
