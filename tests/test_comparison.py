import csv
import json
from pathlib import Path

import numpy as np
import pytest
from conftest import assert_refused
from scipy import stats

import sealegs
from sealegs.reporting.curves import Curve, estimate


def test_the_threshold_is_crossed_between_two_snapshots_or_never():
    curve = Curve(np.array([0, 10, 30, 60]), np.array([[0, 0], [0, 1], [1, 1], [0, 1]]))
    assert (curve.reaching(0.8), curve.reaching(0), curve.reaching(1.1)) == (
        (30, 10, 30),
        (0, 0, 0),
        (np.inf, 60, np.inf),
    )
    assert curve.at(29).tolist() == [0, 1] and curve.at(30).tolist() == [1, 1]


def test_an_interval_covers_both_the_trials_and_the_seeds():
    alike = np.tile(np.arange(50) < 40, (3, 1))
    assert estimate(alike, "success")[1:] == pytest.approx(stats.binomtest(40, 50).proportion_ci(method="wilson"))
    apart = np.add.outer([1.0, 2, 6], np.linspace(-1, 1, 50))
    assert estimate(apart, "return")[1:] == pytest.approx(stats.ttest_1samp([1, 2, 6], 0).confidence_interval())


def test_several_seeds_train_resume_and_are_compared_on_the_draws_of_eval(cli):
    Path("c.yaml").write_text("slots: 500")
    flags = "--task bandit --curriculum uniform --config c.yaml --json"
    runs = json.loads(cli(f"train --out rl2 --seed 3 4 --steps 1.5e5 {flags}")[1])["runs"]
    assert [run["run"] for run in runs] == ["rl2/seed-3", "rl2/seed-4"]
    assert cli("train --out rl2 --seed 3 4 5 --resume")[0] == 0
    assert cli(f"train --out '=<b>$x' --algo dr --steps 5e4 {flags}")[0] == 0
    assert_refused(cli("train --out rl2 --seed 6 7"), "already exists")
    assert_refused(cli("eval rl2"), "several seeds", "seed-3")

    result = json.loads(cli("report rl2 '=<b>$x' --threshold 0.58 --trials 500 --json")[1])
    (adapting, fixed), finals = result["comparison"]["standings"], []
    for seed in (3, 4, 5):
        finals.append(sealegs.evaluate(f"rl2/seed-{seed}", trials=500, quiet=True).success[-1])
    assert len(result["reports"]) == 4 and (adapting["name"], adapting["seeds"], fixed["seeds"]) == ("rl2", 3, 1)
    assert adapting["final"][0] == pytest.approx(np.mean(finals)) and len(set(finals)) == 3
    steps, least, most = adapting["to_threshold"]
    assert 0 < least < steps <= most < 1.6e5 and fixed["to_threshold"][0] is None
    assert result["comparison"]["equal_steps"] == fixed["final_steps"]
    rows = list(csv.DictReader(Path("comparison/comparison.csv").read_text().splitlines()))
    assert [row["name"] for row in rows] == ["rl2", "'=<b>$x (dr)"] and float(rows[0]["final"]) == adapting["final"][0]
    assert "=&lt;b&gt;$x" in Path("comparison/comparison.html").read_text()
    assert Path("comparison/comparison.png").read_bytes().startswith(b"\x89PNG")


def test_runs_on_different_tasks_get_their_reports_and_no_comparison(cli):
    for task in ("bandit", "chain"):
        sealegs.train(task, task=task, steps=0, quiet=True)
    status, out, _ = cli("report bandit chain")
    assert status == 0 and "differ in their task" in out and Path("chain/report.html").exists()
    assert_refused(cli("report bandit chain --threshold 0.5"), "differ in their task")
