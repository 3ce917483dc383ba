"""A real scheduler and two worker processes, on loopback."""

import json
import os
from pathlib import Path

import joblib
import pytest
from sklearn.neighbors import KNeighborsClassifier
from typer.testing import CliRunner

import sparsefr as sf
from sparsefr.cli import app

distributed = pytest.importorskip("distributed")
MINE = Path(__file__).parents[1] / "users_file.py"


@pytest.fixture
def client(tmp_path):
    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_a_cluster_gives_the_same_results_though_a_worker_is_killed(client, tmp_path):
    log, caller = tmp_path / "log", os.getpid()

    def note(event):
        with log.open("a") as lines:
            print(event, os.getpid(), file=lines)

    def events(kind):
        return [line for line in log.read_text().splitlines() if line.startswith(kind)]

    def arrive(fields):
        note("arrived")
        return sf.Dataset(**fields)

    class Tracked(sf.Dataset):
        def __reduce__(self):
            return arrive, (vars(self),)

    class Fatal(KNeighborsClassifier):
        def fit(self, X, y):
            if os.getpid() != caller:
                note("fit")
                if len(events("fit")) >= 4 and not events("killed"):
                    note("killed")
                    os._exit(1)
            return super().fit(X, y)

    data, cv = Tracked(**vars(sf.load("digits"))), sf.PerClassSplit(8, 10)
    models = ["sr_rls", f"{MINE}:mine", Fatal()]
    alone = sf.evaluate(models, data, cv, features="eigenfaces:20")
    with joblib.parallel_config(backend="dask"):
        spread = sf.evaluate(models, data, cv, features="eigenfaces:20")
    same = ["model", "split", "accuracy", "failed"]
    assert alone[same].equals(spread[same])
    assert events("killed") and len(set(events("fit"))) >= 2
    assert len(events("arrived")) == len(set(events("arrived")))

    client.wait_for_workers(2)
    command = ["evaluate", "--model", f"{MINE}:mine", "--json"]
    results = [
        CliRunner().invoke(app, command + more)
        for more in ([], ["--scheduler", client.scheduler.address])
    ]
    here, there = (json.loads(result.stdout)[0]["accuracy"] for result in results)
    assert here == there
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert "sparsefr" not in str(plugins)
