import json
import shutil

import pytest
from conftest import ROOT, assert_refused

from sealegs.learning import check_learner

EXAMPLE = ROOT / "examples" / "my_learner.py"


def test_the_example_keeps_the_contract():
    check_learner(f"{EXAMPLE}:Hindsight")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("self.anneal(progress)", "self.anneal(torch.rand(1).item())", "same seed"),
        ('self.learned["ending"][:] = torch.from_numpy(episode.final_observation)', "pass", "does not adapt"),
        ('self.learned["ending"][:] =', 'self.learned["more"] =', "size changes"),
    ],
)
def test_the_contract_catches_a_fault(old, new, words, tmp_path):
    (tmp_path / "bad.py").write_text(EXAMPLE.read_text().replace(old, new))
    with pytest.raises(AssertionError, match=words):
        check_learner(f"{tmp_path}/bad.py:Hindsight", steps=500)


def test_the_example_learns_and_its_code_runs_only_when_it_is_named(cli, tmp_path):
    shutil.copy(EXAMPLE, "mine.py")
    (tmp_path / "c.yaml").write_text("slots: 32\nepisodes: 2")
    assert cli("train --out own --algo mine.py:Hindsight --curriculum uniform --steps 6e4 --config c.yaml")[0] == 0
    shutil.move("mine.py", "moved.py")
    (tmp_path / "mine.py").write_text("open('ran', 'w')")
    assert_refused(cli("eval own"), "name it again: --algo")
    assert_refused(cli("train --out own --resume"), "name it again: --algo")
    assert_refused(cli("deploy own --profile sim --yes"), "name it again: --algo")
    assert_refused(cli("eval own --algo moved.py:Other"), "was trained with")
    assert cli("report own")[0] == 0 and not (tmp_path / "ran").exists()
    assert cli("train --out own --resume --algo moved.py:Hindsight")[0] == 0
    first, second = json.loads(cli("eval own --engine mujoco --trials 40 --algo moved.py:Hindsight --json")[1])["error"]
    assert second < first / 2


def test_a_variant_of_a_built_in_learner_needs_no_code_to_run(cli, tmp_path):
    variant = "from sealegs import learning\nclass Mine(learning.learner_class('rl2')):\n    privileged = False\n"
    (tmp_path / "mine.py").write_text(variant)
    assert cli("train --out own --task bandit --algo mine.py:Mine --steps 1000")[0] == 0
    (tmp_path / "mine.py").unlink()
    assert cli("eval own")[0] == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "no learner file"),
        ("x = 1\n1 / 0", "line 2"),
        ("class Mine: pass", "Unknown learner"),
        ("from sealegs.learning import Learner\nclass Mine(Learner): pass", "adapter and recipe"),
    ],
)
def test_a_bad_learner_file_gets_one_message(text, words, cli, tmp_path):
    if text:
        (tmp_path / "mine.py").write_text(text)
    assert_refused(cli("train --out run --algo mine.py:Mine"), words)
