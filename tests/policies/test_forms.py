"""Every form that a policy can take."""

import numpy as np
import pytest
import torch
from support import random_policies

import fasp_envs as fasp

SOCCER = fasp.game("SyncSoccer")


def test_every_form_of_one_policy_gets_one_grade(tmp_path):
    table, labels = random_policies(SOCCER, 0)["red_0"], SOCCER.labels("red_0")
    fasp.save_policy(tmp_path / "red", SOCCER, {"red_0": table})
    rows = SOCCER.features("red_0").tolist()
    forms = [
        table.tolist(),
        lambda label: table[labels.index(label)],
        fasp.policy(
            lambda features: torch.tensor(table[[rows.index(own) for own in features.tolist()]], requires_grad=True)
        ),
        fasp.controller(lambda memory, label: table[labels.index(label)], lambda *_: 0, 0),
        fasp.mixture([table, "random"], [1, 0]),
        tmp_path / "red",
        str(tmp_path / "red"),
    ]
    expected = fasp.exploitability(SOCCER, {"red_0": table}).lower
    for form in forms:
        assert fasp.exploitability(SOCCER, {"red_0": form}).lower == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (np.full((762, 4), 0.25), r"shape \(762, 5\)"),
        (np.full((762, 5), 0.3), r"observation \(\(0, 0\), \(0, 1\), 0\) .* sums to 1.5"),
        (np.full((762, 5), np.nan), "probabilities"),
        (lambda label: 3, "shape"),
        (fasp.policy(lambda features: features[:, :5]), "probabilities"),
        ("gready", "did you mean 'greedy'"),
        ("missing.npz", "no file"),
        (torch.nn.Linear(8, 5), "fasp.policy"),
        (3, "not a kind of policy"),
    ],
)
def test_bad_policies(policy, message):
    with pytest.raises(fasp.PolicyError, match=message):
        fasp.evaluate(SOCCER, {"red_0": policy, "blue_0": "random"})
