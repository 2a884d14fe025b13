import json
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from echoform.face import tables
from echoform.face.evaluate import Evaluation
from echoform.face.metrics import Curve, Trials, people_needed, supported_rate

SCORES = st.lists(st.integers(0, 8), min_size=1, max_size=20).map(np.array)


def trials(people, separation, repeats=1):
    scores = np.random.default_rng(0).standard_normal((people, people))
    scores += separation * np.eye(people)
    return Trials(np.repeat(scores, repeats, axis=0), np.repeat(np.arange(people), repeats))


@pytest.mark.parametrize("name", ["exp1", "exp2", "exp3"])
def test_the_eer_and_its_threshold_equal_pyeers(real_data, name):
    folder = real_data / "face/pyeer"
    expected = json.loads((folder / "expected.json").read_text())[name]["pyeer"]
    genuine, impostor = (np.loadtxt(folder / f"{name}_{kind}.txt") for kind in ("true", "false"))
    found = Curve.of(genuine, impostor).equal_error()
    assert found == pytest.approx((expected["eer"], expected["threshold"]), abs=1e-12)


@given(SCORES, SCORES, st.integers(-2, 20))
def test_a_score_at_the_threshold_is_accepted(genuine, impostor, halves):
    expected = (impostor >= halves / 2).mean(), (genuine < halves / 2).mean()
    assert Curve.of(genuine, impostor).rates_at(halves / 2) == pytest.approx(expected)


def test_two_normal_distributions_have_the_textbook_eer():
    found = trials(150, 2.0)
    low, high = found.intervals(1.0)["eer"]
    assert low < norm.cdf(-1) < high < low + 0.08


def test_more_takes_of_the_same_people_do_not_narrow_the_interval():
    once, repeated = (trials(30, 2.0, repeats).intervals(1.0) for repeats in (1, 5))
    assert repeated["eer"] == pytest.approx(once["eer"])


def test_the_rule_of_three_counts_pairs_of_people():
    assert supported_rate(comb(200, 2)) == pytest.approx(1.5e-4, rel=0.01)
    assert (people_needed(0.01), people_needed(1e-6)) == (25, 2450)
    assert all(people_needed(supported_rate(comb(n, 2))) == n for n in range(4, 300))


def test_only_pairs_that_were_tried_count():
    everyone = trials(30, 2.0)
    groups = np.arange(30) // 10
    apart = Trials(np.where(groups[:, None] == groups, everyone.scores, np.nan), everyone.owners)
    assert (everyone.pairs, apart.pairs, apart.people) == (435, 3 * 45, 30)
    assert (len(apart.genuine), len(apart.impostor)) == (30, 270)
    assert np.ptp(apart.intervals(1.0)["fmr"]) > 1.4 * np.ptp(everyone.intervals(1.0)["fmr"])


def test_the_safe_threshold_leaves_a_margin():
    few, many = trials(25, 3.0), trials(200, 3.0)
    assert few.safe_threshold(0.01) > few.impostor.max()
    assert 0.008 < many.curve.rates_at(many.safe_threshold(0.01))[0] < 0.01


def test_no_errors_are_not_reported_as_a_rate_of_zero():
    perfect = Evaluation("default", "new-visit", True, trials(25, 99.0), {}, {}, 0.01, 50.0, 25)
    result = tables.as_json(perfect)
    assert [result["fmr"], *result["fmr_interval"]] == [0.01] * 3
    assert [result["eer"], *result["eer_interval"]] == [0.01] * 3
    assert tables.as_table(result).rows == [["Probes", "<=1%", "<=1%", "0.0% (0.0-12.0%)"]]
