"""Runs a release from the repository's history, so that today's code can carry on a killed run of it."""

import io
import json
import os
import signal
import subprocess
import sys
import tarfile
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

from tests.sandbox.environment import CHECKOUT
from tests.sandbox.faulty_http import RESET
from tests.support.schedules import at_requests

COMMIT = "a62162d"  # 0.1.0
SECOND_COMMIT = "e8585cc"  # 0.2.0


def is_in_history():
    return subprocess.run(["git", "cat-file", "-e", COMMIT], cwd=CHECKOUT, capture_output=True).returncode == 0


class Release:
    """Each job runs in a fork of one worker, since loading the libraries takes longer than most jobs."""

    def __init__(self, worker):
        self._worker = worker

    def run(self, job, started=lambda process_id: None, **arguments):
        print(json.dumps([job, arguments]), file=self._worker.stdin, flush=True)
        started(int(self._worker.stdout.readline()))
        assert int(self._worker.stdout.readline()) in (0, -signal.SIGKILL), "the release failed by itself"

    def run_until_request(self, number, server, name, options):
        """Kills a module when the server gets its request with that number."""
        process_id = Future()

        def kill():
            os.kill(process_id.result(), signal.SIGKILL)
            return RESET

        server.intercept = at_requests({number}, kill)
        self.run("module", process_id.set_result, name=name, options=options)
        server.intercept = lambda request: None


def unpack(folder, commit):
    """Makes the folder a place in which Ansible finds that release, and returns the collection's own folder."""
    archive = subprocess.run(["git", "archive", commit], cwd=CHECKOUT, capture_output=True, check=True).stdout
    collection = folder / "ansible_collections/keelson/cluster"
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(collection, filter="data")
    return collection


@contextmanager
def released(folder, commit=COMMIT):
    collection = unpack(folder, commit)
    (collection / "__init__.py").touch()  # Otherwise Python would merge it with today's collection.
    command = [sys.executable, "-P", Path(__file__).with_name("release_worker.py")]
    environ = {**os.environ, "PYTHONPATH": f"{folder}:{collection}"}
    with subprocess.Popen(command, env=environ, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker:
        yield Release(worker)
