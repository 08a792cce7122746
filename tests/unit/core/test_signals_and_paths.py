import signal
import subprocess
import sys
from pathlib import Path

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core.paths import is_content
from tests.support.modules import run_module

JOB = """
import sys, threading
from ansible_collections.keelson.cluster.plugins.module_utils.core.cleanup import cleaning_up_on_signals, scratch_folder

def work():
    with scratch_folder() as folder:
        print(folder, flush=True)
        threading.Event().wait()

with cleaning_up_on_signals():
    threading.Thread(target=work, daemon=True).start()
    sys.stdin.read()
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_removes_a_threads_scratch_folder_and_still_ends_the_job(number):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", JOB], text=True, preexec_fn=hear_ctrl_c, **pipes) as job:
        folder = Path(job.stdout.readline().strip())
        assert folder.is_dir()
        job.send_signal(number)
        assert job.wait(30) == -number
    assert not folder.exists()


def hear_ctrl_c():
    """A test run in a shell's background inherits an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.mark.parametrize("text", ["apiVersion: v1\nusers: hunter2", "PASSWORD=hunter2", '{"token": "hunter2"}'])
def test_a_files_text_in_place_of_its_path_is_refused_unseen(text):
    result = run_module("cluster_info", kubeconfig=text)
    assert "pass the text in `kubeconfig_content`" in result["msg"]
    assert "hunter2" not in str(result)


@pytest.mark.parametrize("path", ["~/.kube/config", "secrets/env=prod/shop.yml", "a file.env", "/tmp/{x}/ca.crt"])
def test_an_unusual_path_is_still_a_path(path):
    assert not is_content(path)
