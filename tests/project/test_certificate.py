from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from projects import add_work, code, dump, exported, frame, taught
from support import topic_texts

from taxolearn._trust.audit import Claim, Tally, last_passed, plan_audit, risk_of_look
from taxolearn._trust.shares import Group, estimate_shares


def test_a_batch_is_provisional_until_its_audit_passes(folder):
    project = taught("project", n_rows=1000)
    truth = add_work(project, "may", 2000)
    batch = project.run().batches[1]
    assert (batch.certificate.state, batch.drift) == ("provisional", [])
    marks = {(row["source"], row["certificate"]) for row in exported(project, batch="may").values()}
    assert marks == {("", ""), ("model", "provisional"), ("match", "unaudited")}
    queue = list(exported(project, queue=True).values())
    assert {row["label"] for row in queue} == {""}
    assert {row["reason"] for row in queue[:30]} == {"audit", "review"}

    work = code(project, truth, "audit")
    assert project.run().batches[1].certificate.state == "certified"
    work += code(project, truth, "review")
    project.run()
    rows = exported(project, batch="may").values()
    machine = [row["label"] == truth[row["id"]] for row in rows if row["certificate"] == "certified"]
    assert np.mean(machine) > 0.92  # one audit in ten may pass a batch that falls just short
    assert all(row["source"] for row in rows)
    assert work < 1000 < len(machine)
    counts, shares = Counter(truth.values()), project.status(batch="may").batches[0].shares
    assert sum(each.low <= counts[each.label] / 2000 <= each.high for each in shares) >= 19
    before = dump(project)
    project.run()
    assert dump(project) == before


def test_a_batch_whose_meaning_changed_is_not_certified(folder):
    project = taught("project")
    truth = add_work(project, "may", 1000)
    truth = {id: "g0.0" if number % 4 == 0 else label for number, (id, label) in enumerate(truth.items())}
    project.run()
    while code(project, truth, "audit"):
        status = project.run()
    assert "No certificate. An audit of the model's answers could not show 95% precision" in str(status)
    assert status.batches[1].sources["model"] == 0


def test_drift_is_named_and_voids_the_models_promise(folder):
    project = taught("project")
    add_work(project, "may", 500)
    project.run()
    texts = [f"{text} qqq zzz" for text, label in zip(*topic_texts(900, seed=2), strict=True) if label < "g1"]
    project.add(frame(text=texts))
    warnings = " ".join(project.run().batches[2].drift)
    project.add(frame(text=[f"{text} yyy" for text in texts[:40]]))
    small = project.run().batches[3]
    assert (small.sources["model"], small.certificate.state) == (0, "unaudited")
    assert "drifted" in small.certificate.text
    assert "words are unknown" in warnings
    assert "The share of g0 Kind 0 has changed" in warnings


@pytest.mark.parametrize("errors", [4, 5, 6])
def test_no_more_than_the_risk_of_all_samples_pass_a_bad_batch(errors):
    """Of 14 rows, 3 may be wrong. Nobody checks the sample's rows off, so the test is the plain one."""

    def passes(sample):
        found = sum(row < errors for row in sample)
        tally = Tally(*(np.array([count]) for count in (14, 7, found, 14, found)))
        return last_passed(tally, 0, Claim(0.75, 0.1)) == 0

    by_errors = {sum(row < errors for row in sample): sample for sample in combinations(range(14), 7)}
    verdicts = {found: passes(sample) for found, sample in by_errors.items()}
    rate = np.mean([verdicts[sum(row < errors for row in sample)] for sample in combinations(range(14), 7)])
    assert 0 < rate <= 0.1


def test_overconfident_scores_cost_work_but_not_the_promise():
    rng, scores = np.random.default_rng(0), np.linspace(0.999, 0.85, 3000)
    wrong = rng.random(3000) < 2 * (1 - scores)
    audit, precisions = plan_audit(scores, np.arange(3000), Claim(0.95, 0.1), rng), []
    covered = np.flatnonzero(audit.steps >= 0)
    for _ in range(200):
        drawn = rng.permutation(audit.drawn[covered])
        counts = [np.ones_like(drawn), drawn, drawn & wrong[covered], ~drawn, drawn & wrong[covered]]
        tally = Tally(*(np.bincount(audit.steps[covered], each).astype(int) for each in counts))
        if (step := last_passed(tally, audit.first_step, Claim(0.95, 0.1))) is not None:
            precisions.append(1 - wrong[covered][audit.steps[covered] <= step].mean())
    assert wrong[covered].mean() > 0.08
    assert sum(each < 0.95 for each in precisions) <= 20 < len(precisions)


def test_all_looks_together_keep_within_the_risk():
    assert 0.0999 < sum(risk_of_look(0.9, look) for look in range(20)) <= 0.1 + 1e-12


def test_an_audit_is_drawn_only_where_it_pays():
    def plan(scores):
        return plan_audit(scores, np.arange(len(scores)), Claim(0.95, 0.08), np.random.default_rng(0))

    assert plan(np.full(40, 0.999)) is None
    assert plan(np.full(5000, 0.8)) is None
    audit = plan(np.repeat([0.995, 0.5], 2500))
    assert 30 < audit.drawn.sum() < 400
    assert not audit.drawn[2500:].any()


@pytest.mark.parametrize("heavy", [1, 4])
def test_shares_correct_a_machine_that_favours_one_label(heavy):
    """It calls 500 of 1,000 rows "a", and 100 of those are really "b". These have the weight `heavy`."""
    rng, covered, estimates = np.random.default_rng(0), 0, []
    kinds, truth = [("a", "a", 400, 1), ("b", "a", 100, heavy), ("b", "b", 500, 1)], 400 / (900 + 100 * heavy)

    def group(label, proposed, is_drawn, rows, weight):
        sums = rows * weight, rows * weight**2
        return Group(frozenset(label), 1, frozenset(proposed), is_drawn, is_drawn, rows, *sums)

    for _ in range(200):
        groups, sample = [], rng.multivariate_hypergeometric([400, 100, 500], 150)
        for (label, proposed, rows, weight), drawn in zip(kinds, sample, strict=True):
            groups += [group(label, proposed, True, drawn, weight)]
            groups += [group(proposed, proposed, False, rows - drawn, weight)]
        (share,) = (each for each in estimate_shares(groups, with_intervals=True) if each.label == "a")
        covered += share.low <= truth <= share.high < share.low + 0.25
        estimates.append(share.share)
    assert covered >= 190
    assert np.mean(estimates) == pytest.approx(truth, abs=0.005 * heavy)
