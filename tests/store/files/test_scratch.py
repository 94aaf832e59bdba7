import os
import shutil
import signal
import subprocess
import sys

import pytest

from raycrawl.store.files.scratch import HIDDEN_PREFIX, Scratch
from raycrawl.store.query.views import bare_connection
from tests.support.jobs import ROOT, begin

KILLED = """
import os, pathlib, runpy, sys
scratch = runpy.run_path(sys.argv[1])["Scratch"](pathlib.Path(sys.argv[2]), sys.argv[3])
(scratch.path / "sql").mkdir()
(scratch.path / "sql/spilled").touch()
print(scratch.path.name, flush=True)
os.kill(os.getpid(), 9)
"""


def left_by_a_kill(parent, prefix="raycrawl-"):
    arguments = [sys.executable, "-Sc", KILLED, ROOT / "raycrawl/store/files/scratch.py", parent, prefix]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert done.returncode == -signal.SIGKILL, done.stderr
    return parent / done.stdout.strip()


def test_only_the_folder_of_a_dead_process_is_removed(tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    running, linked, dead = Scratch(tmp_path), left_by_a_kill(elsewhere), left_by_a_kill(tmp_path)
    shutil.copytree(dead, tmp_path / "raycrawl-mycopy12")
    (dead / "link").symlink_to(elsewhere)
    (tmp_path / linked.name).symlink_to(linked)
    (tmp_path / "raycrawl-demo-abcd1234").mkdir()
    (tmp_path / "raycrawl-notes.txt").touch()
    before = set(tmp_path.iterdir())
    Scratch(tmp_path).remove()
    assert set(tmp_path.iterdir()) == before - {dead}
    assert running.path.is_dir()
    assert (linked / "sql/spilled").exists()


def test_the_folder_of_another_user_stays(tmp_path, monkeypatch):
    dead, stranger = left_by_a_kill(tmp_path), os.geteuid() + 1
    monkeypatch.setattr(os, "geteuid", lambda: stranger)
    Scratch(tmp_path).remove()
    assert (dead / "sql/spilled").exists()


def test_a_run_removes_the_pins_of_a_killed_reader(out):
    begin(out)
    dead = left_by_a_kill(out, HIDDEN_PREFIX)
    begin(out)
    assert not dead.exists()


@pytest.mark.parametrize("closes", [True, False])
def test_duckdb_spills_into_a_scratch_folder_that_goes_with_the_connection(tmp_path, monkeypatch, closes):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    connection = bare_connection()
    [lock] = tmp_path.glob("*/raycrawl-*.lock")
    assert connection.sql("select current_setting('temp_directory')").fetchall() == [(str(lock.parent / "sql"),)]
    if closes:
        connection.close()
    else:
        del connection
    assert list(tmp_path.iterdir()) == []
