import csv
import importlib
import json
import os
import socket
import subprocess
import sys
from functools import partial

import dask
import numpy as np
import pytest
from distributed import LocalCluster
from typer.testing import CliRunner

from certify import cluster
from certify.api import load_case
from certify.case.settings import with_settings
from certify.cli import app
from certify.core import InputError, OutOfTime, runtime
from certify.core.graph.nodes import ONE, ZERO, substitute
from certify.core.interval.box import Bracket
from certify.core.model.laws.noise import draw
from certify.core.theorems.convergence import GeometricBound
from certify.questions.convergence.result import ConvergenceResult
from certify.questions.passage.result import PassageResult
from certify.results.answers import Run
from certify.results.values import Value
from certify.sweep import grid, packing
from certify.sweep.runner import sweep


def slope(case):
    """Stands in for the solver: it reads a off x' = a x + u, and breaks down at a = 0.75."""
    chain = case.chain
    a = substitute(chain.f, {chain.x[0]: ONE, chain.z[0]: ZERO})[0].data
    if a == 0.75:
        raise RuntimeError("=no luck")
    bound, value = (
        GeometricBound(rate=a, premultiplier=1.0),
        Value(a, Bracket(a - 0.125, a + 0.125), (0.0,)),
    )
    rate = ConvergenceResult(grade="proved", confidence=1.0, best=bound, bounds=(bound,))
    passage = PassageResult(grade="proved", confidence=1.0, values=(value,), function=lambda x: x)
    return Run(case, {"convergence": rate, "passage": passage})


def kill_one_worker(token, function, item):
    """The first worker to take the token dies in the middle of its task."""
    try:
        token.unlink()
    except FileNotFoundError:
        return function(item)
    os._exit(1)


def run_sweep(case, values, out, solve=slope, seed=0, **options):
    def load(point):
        return with_settings(load_case(case, point), seed=seed)

    return sweep(load, solve, grid.points({"a": values}), out, **options)


def files(directory):
    return {
        p.relative_to(directory): p.read_bytes() for p in directory.rglob("[!.]*.*") if p.is_file()
    }


@pytest.fixture(scope="module")
def scheduler():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as local:
        yield local.scheduler_address


def test_grid_splits_outside_brackets_only():
    found = grid.points({"a": "1, 2,1", "v": "[1, 2],max(3, 4)"})
    assert found == [{"a": a, "v": v} for a in "12" for v in ("[1, 2]", "max(3, 4)")]
    assert grid.folder({"a": "1/2"}) != grid.folder({"a": "1*2"})


@pytest.mark.parametrize(
    "options", [{}, {"a": "1,,2"}, {"a": "[1,2"}, dict.fromkeys("abcdefghijklmn", "1,2")]
)
def test_bad_grids_are_refused(options):
    with pytest.raises(InputError):
        grid.points(options)


def test_a_case_survives_packing(cases):
    for path in cases.glob("*.toml"):
        case = load_case(path, {})
        packed = packing.pack(case)
        assert packing.unpack(packed) == case
        draw(case.chain.noise, np.random.default_rng(0), 2)
        assert packing.pack(load_case(path, {})) == packed


def test_a_packed_case_is_the_same_in_another_process(cases):
    path = cases / "logistic_sgd.toml"
    script = (
        "import sys, pathlib, certify as c, certify.sweep.packing as p;"
        "sys.stdout.buffer.write(p.pack(c.load_case(pathlib.Path(sys.argv[1]), {})))"
    )
    packed = subprocess.check_output([sys.executable, "-c", script, path])
    assert packed == packing.pack(load_case(path, {}))


def test_failing_points_do_not_stop_the_rest(autoregression, tmp_path):
    out = tmp_path / "out"
    outcomes = run_sweep(autoregression, "0.25,0.75,=oops,0.5", out)
    assert [outcome.succeeded for outcome in outcomes] == [True, False, False, True]
    rows = list(csv.DictReader((out / "sweep.csv").read_text().splitlines()))
    assert [row["a"] for row in rows] == ["0.25", "0.75", "'=oops", "0.5"]
    assert [row["convergence.rate"] for row in rows] == ["0.25", "", "", "0.5"]
    assert rows[3]["passage.values.0.upper"] == "0.625"
    assert "no luck" in rows[1]["error"]
    assert (out / rows[0]["report"]).exists()
    assert "[0.375, 0.625]" in (out / "sweep.md").read_text()
    assert (out / "sweep-convergence.png").exists()


def test_a_case_that_never_loads_is_bad_input(autoregression, tmp_path):
    with pytest.raises(InputError, match="oops"):
        run_sweep(autoregression, "oops,oops2", tmp_path / "out")


def test_the_table_names_no_folder_of_the_machine(autoregression, tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.import_module("certify.cli.sweep"), "_answer", slope)
    arguments = ["sweep", str(autoregression), "--set", "a=0.5,oops", "--out", str(tmp_path)]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 1
    table = (tmp_path / "sweep.csv").read_text()
    assert "oops" in table
    assert str(tmp_path) not in table


def test_only_unchanged_finished_points_are_reused(autoregression, tmp_path, monkeypatch):
    def computed(values, **options):
        seen = []
        run_sweep(autoregression, values, out, lambda c: seen.append(c) or slope(c), **options)
        return len(seen)

    out = tmp_path / "out"
    assert computed("0.25,0.75") == 2
    assert computed("0.25,0.75,0.5") == 2
    assert computed("0.25,0.5") == 0
    (out / grid.folder({"a": "0.5"}) / "point.json").write_text("{")
    assert computed("0.25,0.5") == 1
    assert computed("0.25", seed=1) == 1
    autoregression.write_text(autoregression.read_text().replace("(0, 1)", "(0, 2)"))
    assert computed("0.25", seed=1) == 1
    monkeypatch.setattr("certify.sweep.point.version", lambda name: "another")
    assert computed("0.25", seed=1) == 1


def test_changed_data_is_a_different_point(cases, tmp_path):
    for name in ("logistic_sgd.toml", "logistic_sgd.csv"):
        (tmp_path / name).write_bytes((cases / name).read_bytes())
    before = packing.pack(load_case(tmp_path / "logistic_sgd.toml", {}))
    table = tmp_path / "logistic_sgd.csv"
    table.write_text(table.read_text().replace("1\n", "0\n", 1))
    assert packing.pack(load_case(tmp_path / "logistic_sgd.toml", {})) != before


def test_an_interrupted_sweep_keeps_its_finished_points(autoregression, tmp_path):
    def interrupt(message):
        if "finished" in message:
            raise KeyboardInterrupt

    with runtime.using(progress=interrupt), pytest.raises(KeyboardInterrupt):
        run_sweep(autoregression, "0.25,0.5", tmp_path / "out", threads=1)
    messages = []
    with runtime.using(progress=messages.append):
        run_sweep(autoregression, "0.25,0.5", tmp_path / "out")
    assert "1 of 2 points to compute" in messages


def test_a_cluster_that_loses_a_worker_writes_the_same_files(autoregression, tmp_path, scheduler):
    values, token = "0.125,0.25,0.5,0.75", tmp_path / "token"
    run_sweep(autoregression, values, tmp_path / "local")
    token.touch()
    solve = partial(kill_one_worker, token, slope)
    run_sweep(autoregression, values, tmp_path / "dask", solve, scheduler=scheduler)
    assert not token.exists()
    assert files(tmp_path / "dask") == files(tmp_path / "local")


def test_blocks_come_back_in_order_despite_a_lost_worker(tmp_path, scheduler):
    token = tmp_path / "token"
    token.touch()
    with cluster.connect(scheduler) as client:
        sums = cluster.mapper(client)(
            partial(kill_one_worker, token, sum), [(i, 1) for i in range(9)]
        )
    assert sums == list(range(1, 10))
    assert not token.exists()


def test_an_unreachable_scheduler_is_bad_input():
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(InputError, match="cannot reach"), cluster.connect(address):
            pass


@pytest.mark.parametrize(("command", "values"), [("sweep", "a=0.25,0.5"), ("run", "a=0.5")])
def test_end_to_end_on_threads_and_on_a_cluster(
    autoregression, tmp_path, scheduler, command, values
):
    def answers(out, *options):
        arguments = [str(autoregression), "--set", values, "--json", "--out", str(tmp_path / out)]
        result = CliRunner().invoke(app, [command, *arguments, *options], catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        found = json.loads(result.stdout)
        return [point["convergence"] for point in found.get("points", [found])]

    local, remote = answers("local"), answers("dask", "--scheduler", scheduler)
    assert 0.5 <= local[-1]["rate"] < 0.75
    assert [a["rate"] for a in remote] == pytest.approx([a["rate"] for a in local], rel=1e-6)
    assert len(list((tmp_path / "dask").rglob("certificate.json"))) == len(local)


def test_a_question_with_no_figures_gets_no_plot(autoregression, tmp_path):
    def nothing(case):
        return Run(case, {"convergence": ConvergenceResult(grade="none", reason="why")})

    run_sweep(autoregression, "0.25,0.5", tmp_path / "out", nothing)
    assert (tmp_path / "out/sweep.md").exists()
    assert not list((tmp_path / "out").glob("*.png"))


MODEL = """
import certify, shock
chain = certify.Simulator(shock.step, state={"x": [0, 9]}, params={"a": 1})
"""
SHOCK = """
import pathlib
import numpy as np
here = pathlib.Path(__file__).parent
early = float(np.loadtxt(here / "early.txt"))
def step(x, rng):
    return 1 + early + float((here / "late.txt").read_text())
"""


def one_step(case):
    """Stands in for the solver: its estimate is the state that a simulator goes to."""
    value = Value(case.chain.run(np.zeros((1, 1)), None).item(), None, (0.0,))
    return Run(case, {"passage": PassageResult(grade="none", values=(value,))})


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_simulator_follows_the_modules_and_files_that_it_reads(tmp_path, request, on_cluster):
    def estimates():
        messages = []
        with runtime.using(progress=messages.append):
            outcomes = run_sweep(case, "1,2", tmp_path / "out", one_step, scheduler=address)
        kept = sum("kept" in message for message in messages)
        return [o.answers["passage"]["values"][0]["estimate"] for o in outcomes], kept

    address = request.getfixturevalue("scheduler") if on_cluster else None
    texts = {"model.py": MODEL, "shock.py": SHOCK, "early.txt": "0", "late.txt": "0"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    case = tmp_path / "case.toml"
    case.write_text('python = "model.py:chain"\n[passage]\nuntil = "x > 0"\nat = [{x = 0}]\n')
    assert set(load_case(case).inputs) == {"case.toml", *texts}
    assert estimates() == ([1, 1], 0)
    assert estimates() == ([1, 1], 2)
    changes = {"shock.py": SHOCK.replace("1 +", "2 +"), "early.txt": "1", "late.txt": "1"}
    for expected, (name, text) in enumerate(changes.items(), 2):
        (tmp_path / name).write_text(text)
        assert estimates() == ([expected, expected], 0)
    assert "shock.py" in (tmp_path / "out" / grid.folder({"a": "2"}) / "report.md").read_text()


def certified(case):
    return Run(case, slope(case).answers, {"version": 1})


def test_an_interrupted_sweep_leaves_nothing_of_the_old_case(autoregression, tmp_path):
    def interrupt(message):
        if "finished" in message:
            raise KeyboardInterrupt

    out = tmp_path / "out"
    run_sweep(autoregression, "0.25,0.5", out, certified)
    (out / "notes.csv").write_text("mine")
    with runtime.using(progress=interrupt), pytest.raises(KeyboardInterrupt):
        run_sweep(autoregression, "0.25,0.5", out, seed=1, threads=1)
    assert [path.name for path in files(out) if len(path.parts) == 1] == ["notes.csv"]
    assert len(list(out.rglob("report.md"))) == 1
    assert not list(out.rglob("certificate.json"))


@pytest.mark.parametrize(
    "change", [("x = [0, 10]", 'x = [0, "0.5 - a"]'), ("a * x", "1.5 * a * x")]
)
def test_a_failing_point_loses_its_old_report_only(autoregression, tmp_path, change):
    out = tmp_path / "out"
    run_sweep(autoregression, "0.25,0.5", out, certified)
    folder = out / grid.folder({"a": "0.5"})
    (folder / "notes.md").write_text("mine")
    autoregression.write_text(autoregression.read_text().replace(*change))
    outcomes = run_sweep(autoregression, "0.25,0.5", out, certified)
    assert [outcome.succeeded for outcome in outcomes] == [True, False]
    assert [path.name for path in files(folder)] == ["notes.md"]


@pytest.fixture
def idle():
    """A cluster with no workers."""
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as local,
    ):
        yield local


def test_waiting_for_workers_ends_at_the_time_limit(idle):
    with (
        cluster.connect(idle.scheduler_address) as client,
        runtime.using(stop=runtime.clock.now() + 0.1),
        pytest.raises(OutOfTime),
    ):
        cluster.mapper(client)(abs, [1])


@pytest.mark.parametrize("submitted", [False, True])
def test_a_lost_scheduler_is_a_clear_error(idle, submitted):
    with cluster.connect(idle.scheduler_address) as client:
        if submitted:
            idle.loop.add_callback(idle.loop.call_later, 0.3, idle.scheduler.close)
        else:
            idle.sync(idle.scheduler.close)
        with pytest.raises(InputError, match="scheduler was lost"):
            cluster.mapper(client)(abs, [1])


def test_the_error_of_a_block_reaches_the_client(scheduler):
    with cluster.connect(scheduler) as client, pytest.raises(ValueError, match="oops"):
        cluster.mapper(client)(int, ["1", "oops"])
