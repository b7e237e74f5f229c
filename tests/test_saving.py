"""Every save replaces its file whole, and leaves who may read it as it was."""

import signal
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import wfkit as wk

resource = pytest.importorskip("resource")

SAVES = {
    "tickets.csv": lambda swept, path: wk.save_tickets(swept.table, path),
    "tickets.jsonl": lambda swept, path: wk.save_tickets(swept.table, path),
    "tickets.xlsx": lambda swept, path: wk.save_tickets(swept.table, path),
    "result.jsonl": lambda swept, path: swept.save(path),
    "result.jsonl.gz": lambda swept, path: swept.save(path),
    "recording.jsonl": lambda swept, path: swept.save_recording(path),
    "policy.json": lambda swept, path: swept.recommend(0.5).save(path),
}


@pytest.fixture(scope="module")
def swept():
    tickets = wk.load_tickets("bundled").sample(20, random_state=0)
    llm = wk.MockLLM(tickets, accuracy=1)
    return wk.sweep(wk.recipes.triage(tickets["label"]), tickets, llm=llm)


@contextmanager
def full_disk():
    """No file can grow past a few bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("name", SAVES)
def test_a_save_keeps_permissions_and_on_a_full_disk_the_earlier_file(swept, tmp_path, name):
    path = tmp_path / "out" / name
    path.parent.mkdir()
    path.write_text("earlier")
    path.chmod(0o640)
    SAVES[name](swept, path)
    whole = path.read_bytes()
    assert (whole != b"earlier", stat.S_IMODE(path.stat().st_mode)) == (True, 0o640)
    with pytest.raises(wk.InputError, match="Cannot write"), full_disk():
        SAVES[name](swept, path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (whole, [path])


def test_threads_that_save_to_one_path_leave_one_whole_file(make_tickets, tmp_path):
    path = tmp_path / f"{'long' * 62}.csv"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda size: wk.save_tickets(make_tickets(size), path), [500, 900] * 4))
    assert len(wk.load_tickets(path)) in (500, 900)


def test_a_link_stays_a_link(make_tickets, tmp_path):
    (link := tmp_path / "link.csv").symlink_to(tmp_path / "real.csv")
    wk.save_tickets(make_tickets(3), link)
    assert (link.is_symlink(), len(wk.load_tickets(tmp_path / "real.csv"))) == (True, 3)
