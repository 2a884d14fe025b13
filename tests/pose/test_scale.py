"""Several processes, takes on disk, and shards."""

import json
import os
import socket
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import echoform
from echoform.learn.on_disk import on_disk
from echoform.pose import open_model

WORKER = """
import json, os, pathlib, sys, zlib
from echoform.learn.budget import Budget
from echoform.pose import job, metrics, recipes
from echoform.pose.train import train

data, out = map(pathlib.Path, sys.argv[1:])
add, finish = metrics.Evaluator.add, job.Job.finish

def noting_add(self, labels, *others):
    facts["scored"].add(float(labels.people.boxes.sum()))
    return add(self, labels, *others)

def noting_finish(self, file, data, *others):
    facts["weights"] = {k: zlib.crc32(v.tobytes()) for k, v in file.group("weights").items()}
    facts["scores"], facts["scored"] = file.card.scores, list(facts["scored"])
    return finish(self, file, data, *others)

metrics.Evaluator.add, job.Job.finish = noting_add, noting_finish
for name, recipe in [("fast", recipes.Fast()), ("paper", recipes.Paper(batch=4))]:
    facts = {"scored": set(), "losses": []}
    note = lambda status: facts["losses"].append(status.loss)
    train(data, out / name, Budget(minutes=0.02), on_step=note, recipe=recipe)
    (out / f"{name}{os.environ['RANK']}.json").write_text(json.dumps(facts))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface has another name")
def test_two_processes_end_with_equal_weights_and_score_each_take_once(short_takes, tmp_path):
    (tmp_path / "worker.py").write_text(WORKER)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = (
        f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    subprocess.run(
        [sys.executable, *launch.split(), tmp_path / "worker.py", short_takes, tmp_path],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""},
        check=True,
        timeout=600,
    )
    for name in ("fast", "paper"):
        first, second = (json.loads((tmp_path / f"{name}{n}.json").read_text()) for n in range(2))
        assert first["weights"] == second["weights"] and first["scores"] == second["scores"]
        assert len(first["losses"]) == len(second["losses"]) and first["losses"] != second["losses"]
        scored = first["scored"] + second["scored"]
        assert (
            len(scored)
            == len(set(scored))
            == len(open_model(tmp_path / name).card.validation_takes)
        )


def test_arrays_on_disk_take_no_memory_and_leave_no_file(tmp_path):
    tracemalloc.start()
    items = on_disk(({"a": np.full(250_001, n, np.float32)} for n in range(40)), tmp_path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5e6  # of 40 MB
    assert all((item["a"] == n).all() for n, item in enumerate(items))
    assert not list(tmp_path.iterdir())


def test_shards_make_the_same_takes(run, short_takes, tmp_path):
    command = "pose", "simulate", tmp_path, "--seconds", 1, "--seed", 30, "--takes", 5, "--shard"
    made = [json.loads(run(*command, f"{n}/3", "--json"))["takes"] for n in (1, 2, 3)]
    assert list(map(len, made)) == [2, 2, 1]
    for take in tmp_path.iterdir():
        whole, shard = (
            echoform.read(d / take.name / "capture.h5") for d in (short_takes, tmp_path)
        )
        np.testing.assert_array_equal(whole.csi, shard.csi)
    assert "no shard 0/3" in run(*command, "0/3", status=2)
