import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from certify.api import load_case
from certify.case.case import Settings
from certify.cli import app
from certify.questions.convergence.result import ConvergenceResult
from certify.results.answers import Run

QUESTIONS = ["convergence", "passage", "poisson", "density"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def certify(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def imports(*arguments):
    """The exit code of the command in a new process, and the modules that it loaded."""
    command = [sys.executable, "-X", "importtime", "-m", "certify", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done.returncode, {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize("option", ["--help", "--version"])
def test_help_and_version_load_nothing_heavy(option):
    code, modules = imports(option)
    assert code == 0
    assert not modules & {"torch", "numba", "matplotlib", "scipy"}


@pytest.mark.parametrize("command", ["run", "validate", "simulate"])
def test_an_error_in_a_case_loads_nothing_heavy(autoregression, command):
    autoregression.write_text(autoregression.read_text().replace("x + u", "x + v"))
    code, modules = imports(command, autoregression)
    assert code == 2
    assert not modules & {"torch", "numba", "matplotlib"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--set", "a"], "NAME=VALUE"),
        (["--set", "a=1", "--set", "a=2"], "twice"),
        (["--set", "nonesuch=1"], "nonesuch"),
        (["--effort", "-1"], "effort"),
        (["--out", "autoregression.toml"], "not a directory"),
        (["--out", "autoregression.toml/below"], "cannot write"),
        (["--scheduler", ""], "empty"),
    ],
)
def test_bad_options_exit_2_with_the_cause(autoregression, options, cause):
    result = certify("run", autoregression, "--json", *options)
    assert result.exit_code == 2
    assert cause in result.stderr
    assert cause in json.loads(result.stdout)["error"]


@pytest.mark.parametrize("command", ["run", "check", "validate", "simulate"])
def test_a_missing_file_exits_2(command):
    result = certify(command, "absent.toml")
    assert result.exit_code == 2
    assert "absent.toml" in result.stderr


@pytest.mark.parametrize(
    ("grade", "options", "code"),
    [("estimate", [], 1), ("estimate", ["--estimate"], 0), ("none", ["--estimate"], 1)],
)
def test_exit_code_and_clean_json(autoregression, monkeypatch, grade, options, code):
    def answer(case):
        print("a stray line")
        return Run(case, {"convergence": ConvergenceResult(grade=grade, reason="why")})

    monkeypatch.setattr("certify.questions.run.answer", answer)
    result = certify("run", autoregression, "--json", *options)
    assert result.exit_code == code
    assert json.loads(result.stdout)["certificate"] is None


def test_options_reach_the_settings(autoregression, monkeypatch):
    seen = []
    monkeypatch.setattr(
        "certify.questions.run.answer", lambda case: seen.append(case) or Run(case, {})
    )
    wanted = {"seed": 3, "method": "paper", "learner": "network", "norm": "l1", "grade": "proved"}
    wanted |= {"width": 8, "depth": 2, "effort": 0.5, "time_limit": 9.0}
    wanted |= {"paper_loop": "single", "paper_step_size": 0.01, "paper_u": "1 + x"}
    certify("run", autoregression, *(f"--{k.replace('_', '-')}={v}" for k, v in wanted.items()))
    assert seen[0].settings == Settings(**wanted)


def test_run_then_check(autoregression, tmp_path):
    result = certify("run", autoregression, "--json", "--set", "a=0.25")
    found = json.loads(result.stdout)
    assert result.exit_code == 0
    assert 0.25 <= found["convergence"]["rate"] < 0.5
    assert (tmp_path / found["report"]) == tmp_path / "reports/autoregression/report.md"

    code, modules = imports("check", found["certificate"])
    assert code == 0
    assert "torch" not in modules
    assert "reproducibility only" in certify("check", found["certificate"], "--replay").stdout
    verdict = json.loads(certify("check", found["certificate"], "--json").stdout)
    assert set(verdict) == {"confirmed", "outcome", "findings", "model", "confidence", "replay"}
    assert verdict["confirmed"] is True

    late = certify("check", found["certificate"], "--json", "--time-limit", 1e-9)
    assert (late.exit_code, json.loads(late.stdout)["outcome"]) == (1, "inconclusive")
    assert "time limit" in late.stdout
    for limit in ("0", "-1", "nan"):
        refused = certify("check", found["certificate"], "--time-limit", limit)
        assert refused.exit_code == 2
        assert "time_limit" in refused.stderr

    certificate = tmp_path / found["certificate"]
    certificate.write_bytes(certificate.read_bytes()[:100])
    assert certify("check", certificate).exit_code == 2


def test_validate_does_not_load_torch(autoregression):
    code, modules = imports("validate", autoregression)
    assert code == 0
    assert "torch" not in modules


@pytest.mark.parametrize("question", QUESTIONS)
def test_init_writes_a_case_and_never_overwrites(tmp_path, question):
    assert certify("init", "--question", question).exit_code == 0
    path = tmp_path / "case.toml"
    assert list(load_case(path, {}).questions) == [question]
    path.write_text("mine")
    assert certify("init").exit_code == 2
    assert path.read_text() == "mine"


@pytest.mark.parametrize("question", QUESTIONS)
def test_every_template_is_certified(question):
    certify("init", "--question", question)
    assert certify("run", "case.toml").exit_code == 0


def test_simulate_plots_paths(autoregression, tmp_path):
    assert certify("simulate", autoregression, "--steps", 20).exit_code == 0
    assert (tmp_path / "reports/autoregression-paths/paths-1.png").exists()


def test_simulate_refuses_what_it_cannot_draw(autoregression, cases):
    assert certify("simulate", autoregression, "--set", "a=2").exit_code == 2
    assert "[step]" in certify("simulate", cases / "gibbs_density.toml").stderr
    assert "limit" in certify("simulate", autoregression, "--steps", 10**9).stderr


@pytest.mark.parametrize(
    ("encoding", "shown"), [("ascii", r"\xe9 \u03b1"), ("cp1252", r"é \u03b1")]
)
def test_a_title_that_the_terminal_cannot_encode(autoregression, encoding, shown):
    text = autoregression.read_text().replace("Autoregression", r"\u00e9 \u03b1")
    autoregression.write_text(text)
    result = CliRunner(encoding).invoke(app, ["validate", str(autoregression)])
    assert result.exit_code == 0
    assert result.stdout.startswith(shown)
