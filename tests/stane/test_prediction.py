from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import mannwhitneyu

from core import methods
from core.network import Network
from core.progress import silent
from core.stane.holdout import Holdout
from core.stane.memory import Memory
from core.stane.metrics import Tally
from core.stane.prediction import outstanding_entries, predict
from core.stane.simulate import paper_design
from core.stane.spec import EvaluationSpec, StaneSpec
from tests.stane import plain


def remembered(network, model, span, shrinkage):
    theta, seen = plain.logits(model), plain.observed(network)
    seen &= (np.diff(network.offsets) > 0)[:, None, None]
    P, times = expit(theta), np.arange(network.n_snapshots)
    w = np.exp(-abs(times - times[:, None]) / span) - np.eye(len(times))
    pull = np.tensordot(w, (plain.tensor(network, network.edges) - P) * seen, 1)
    return expit(theta + pull / (np.tensordot(w, P * (1 - P) * seen, 1) + shrinkage))


@given(st.integers(0, 999), st.sampled_from([0.5, 4.0]), st.sampled_from([0.5, np.inf]))
def test_predictions_match_plain_numpy(seed, span, shrinkage):
    network, model = plain.random_case(seed, 25, 9, 2, 2, 2)
    entries = np.random.default_rng(seed).integers([9, 25, 25], size=(300, 3))
    entries = entries[entries[:, 1] != entries[:, 2]]
    expected = remembered(network, model, span, shrinkage)[tuple(entries.T)]
    assert_allclose(predict(network, model, Memory(span, shrinkage), entries), expected, atol=1e-5)


@pytest.mark.parametrize("beta", [-900.0, 50.0])
def test_no_probability_is_certain(beta):
    network, model = plain.random_case(0, 25, 4, 2, 2, 1)
    model, memory = replace(model, beta=np.full(4, beta)), Memory(1.0, np.inf)
    tables = outstanding_entries(plain.problem_of(network).pairs, model, memory, silent)
    listed = [table[:, 3] for table in tables.values()]
    P = np.concatenate([predict(network, model, memory, network.edges), *listed])
    assert 0 < P.min() <= P.max() < 1


def test_the_outstanding_entries_are_the_extremes_of_each_snapshot():
    network, model = plain.random_case(0, 60, 5, 2, 2, 1)
    found = outstanding_entries(plain.problem_of(network).pairs, model, Memory(2.0, 1.0), silent)
    P, A = remembered(network, model, 2, 1)[3], plain.tensor(network, network.edges)[3]
    seen = np.triu(plain.observed(network)[3])
    for name, expected in (
        ("missing", -np.sort(-P[seen & ~A])),
        ("surprising", np.sort(P[seen & A])),
    ):
        _, i, j, probability = found[name][found[name][:, 0] == 3].T
        assert_allclose(probability, expected[:100], atol=1e-5)
        assert_allclose(probability, P[i.astype(int), j.astype(int)], atol=1e-5)


def test_the_metrics_match_their_definitions():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, 5000)
    P, edges, tally = expit(logits), rng.logistic(size=5000) < logits, Tally()
    for piece in np.array_split(np.arange(5000), 3):
        tally.add(logits[piece], edges[piece], np.ones(len(piece)))
    ranked = edges[np.argsort(-logits)]
    expected = (
        mannwhitneyu(logits[edges], logits[~edges]).statistic / edges.sum() / (~edges).sum(),
        (ranked.cumsum() / np.arange(1, 5001))[ranked].mean(),
        np.mean((P - edges) ** 2),
        -np.mean(np.log(np.where(edges, P, 1 - P))),
    )
    assert_allclose(tally.metrics(), expected, atol=2e-4)


@pytest.mark.parametrize("holdout", ["entries", "pairs"])
def test_evaluation_nears_the_truths_loss_and_beats_the_baseline(holdout):
    network, truth = paper_design(n_nodes=120)
    model = {"method": "stane", "shared_rank": 2, "dynamic_rank": 3, "n_groups": 3}
    summary = plain.analyse(
        network, "link_evaluation", model=model, holdout=holdout, repeats=2
    ).summary
    best = plain.losses(network, truth).sum() / plain.observed(network).sum()
    assert (
        0.98 * best < summary.metrics.log_loss.mean < 1.08 * best < summary.baseline.log_loss.mean
    )
    assert len(set(summary.metrics.auroc.values)) == 2
    assert all(abs(row.predicted - row.observed) < 0.07 for row in summary.calibration)


@pytest.mark.parametrize("likelihood", ["exact", "sampled"])
def test_nothing_held_out_reaches_the_fit(likelihood, monkeypatch):
    from core.stane import evaluation

    network, _ = paper_design(n_nodes=40, n_snapshots=8, n_groups=2)
    spec = EvaluationSpec(
        method="link_evaluation", model=StaneSpec(method="stane", likelihood=likelihood)
    )
    every = np.argwhere(np.triu(plain.observed(network)))
    hidden = Holdout.seeded((0, evaluation._SPLITS), 0.2).hides(every)
    flipped = every[plain.tensor(network, network.edges)[tuple(every.T)] ^ hidden]
    fits, estimate = [], evaluation.estimate
    monkeypatch.setattr(evaluation, "estimate", lambda *a: fits.append(estimate(*a)) or fits[-1])
    parts = [
        methods.run_part(each, spec, 0, silent)
        for each in (network, Network.build(network.nodes, network.times, flipped))
    ]
    assert fits[0].spec == fits[1].spec
    assert np.array_equal(plain.logits(fits[0].fit.model), plain.logits(fits[1].fit.model))
    assert parts[0]["metrics"][0, 0] == pytest.approx(1 - parts[1]["metrics"][0, 0])


def test_the_pair_memory_is_used_where_pairs_persist():
    rng = np.random.default_rng(0)
    adjacency = (rng.random((80, 80)) < 0.1) & (rng.random((12, 80, 80)) < 0.9)
    network = plain.network_of(adjacency)
    result = plain.analyse(network, shared_rank=1, dynamic_rank=0, n_groups=1)
    lapses = np.argwhere(np.triu(adjacency.any(axis=0) & ~adjacency, 1))
    asked = [(f"n{j}", f"n{i}", str(s)) for s, i, j in lapses]
    assert result.predict(network, asked).mean() > 0.6
    forgetful = result.summary.model_copy(
        update={"spec": StaneSpec(method="stane", pair_memory=False)}
    )
    assert replace(result, summary=forgetful).predict(network, asked).mean() < 0.2
