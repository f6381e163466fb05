"""A real Dask scheduler and two worker processes, on loopback."""

import json
import socket
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from scans import assert_same, assert_same_embeddings, scan

import harken
from harken.audio import source
from harken.inference.workers import dask_executor
from harken.inference.workers.job import Job
from harken.survey.scan import ScanSummary

distributed = pytest.importorskip("distributed")

SCHEDULER = """
import asyncio, sys, distributed
async def serve():
    async with distributed.Scheduler(
        host="127.0.0.1", port=0, dashboard=False, dashboard_address="127.0.0.1:0", scheduler_file=sys.argv[1]
    ) as scheduler:
        await scheduler.finished()
asyncio.run(serve())
"""
WORKER = """
import asyncio, sys, distributed
async def serve():
    async with distributed.Worker(
        scheduler_file=sys.argv[1], host="127.0.0.1", dashboard=False, dashboard_address="127.0.0.1:0",
        nthreads=1, local_directory=".",
    ) as worker:
        await worker.finished()
asyncio.run(serve())
"""


def kill(process):
    with suppress(psutil.NoSuchProcess):
        for member in process, *process.children(recursive=True):
            member.kill()
    process.wait()


@pytest.fixture
def dask(tmp_path, monkeypatch):
    """The scheduler's file, and its process and the workers'."""
    path = tmp_path / "scheduler.json"
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    processes = [
        psutil.Popen([sys.executable, "-c", code, path], cwd=tmp_path, stderr=subprocess.DEVNULL)
        for code in (SCHEDULER, WORKER, WORKER)
    ]
    try:
        with distributed.Client(scheduler_file=path, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield path, processes
    finally:
        for process in processes:
            kill(process)


def test_a_cluster_gives_the_local_result_though_a_worker_is_killed(
    scanned, embedded, model_path, dask, tmp_path, monkeypatch
):
    path, (scheduler, *workers) = dask
    add, victims = ScanSummary.add, []

    def add_and_kill(tally, result):
        add(tally, result)
        if not victims:
            victims.append(next(worker for worker in workers if worker.children()))
            kill(victims[0])

    monkeypatch.setattr(ScanSummary, "add", add_and_kill)
    monkeypatch.setattr(dask_executor, "_AHEAD_LEAST", 0)  # So that most files are yet to be sent
    address = json.loads(path.read_text())["address"]
    scan(
        scanned / "audio",
        tmp_path / "survey",
        scheduler=address,
        workers=None,
        model=model_path,
        embeddings=True,
    )
    assert victims
    assert_same(tmp_path / "survey", embedded)
    assert_same_embeddings(tmp_path / "survey", embedded)

    with monkeypatch.context() as patch:  # The workers are in another folder, so they miss a relative path.
        patch.chdir(scanned)
        here = [found._replace(path=f"audio/{found.name}") for found in source.find_audio("audio")]
        patch.setattr(source, "find_audio", lambda *_: iter(here))
        with pytest.raises(harken.HarkenError, match="workers cannot see"):
            scan("audio", tmp_path / "unseen", scheduler=path, workers=None)

    monkeypatch.setattr(dask_executor, "__version__", "0")
    with pytest.raises(harken.HarkenError, match="Install the same everywhere"):
        scan(scanned / "audio", tmp_path / "other", scheduler=path, workers=None)

    monkeypatch.undo()
    monkeypatch.setattr(dask_executor, "CONNECT_S", 5)
    monkeypatch.setattr(dask_executor, "_AHEAD_LEAST", 0)
    monkeypatch.setattr(ScanSummary, "add", lambda *_: kill(scheduler))
    with pytest.raises(harken.HarkenError, match="scheduler has gone"):
        scan(scanned / "audio", tmp_path / "other", scheduler=path, workers=None)


def test_no_survey_is_begun_without_a_scheduler(scanned, tmp_path, monkeypatch):
    monkeypatch.setattr(dask_executor, "CONNECT_S", 0.5)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        for scheduler, message in (address, "No Dask scheduler answers"), ("", "Give tcp://"):
            with pytest.raises(harken.HarkenError, match=message):
                scan(scanned / "audio", tmp_path / "survey", scheduler=scheduler, workers=None)
    assert not (tmp_path / "survey").exists()


def test_what_dask_may_log_of_a_task_holds_no_url():
    job = Job("", url="https://ana:hunter2@127.0.0.1/audio")
    assert "hunter2" not in repr([job, dask_executor.PackedJob.pack(job), dask_executor.TaskFiles([job.url])])
