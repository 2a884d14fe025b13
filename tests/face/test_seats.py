"""Several distances and angles in one data set."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from echoform import EchoformError
from echoform.face import Scenario, tables
from echoform.face.calibration import calibrate
from echoform.face.evaluate import evaluate, same_burst
from echoform.face.people import find_people
from echoform.face.simulate import simulate


@pytest.fixture(scope="module")
def seated(tmp_path_factory):
    """Eight people, who enrol at 30 and 50 cm in turn."""
    folder = tmp_path_factory.mktemp("seats")
    list(simulate(Scenario(4, "fmcw", degrees=15, visits=1), folder, 8))
    return find_people(folder)


def in_own_seat(person):
    return replace(person, takes=person.takes | {"probe": person.takes["probe"][:1]})


def test_by_default_people_are_spread_over_the_papers_ten_poses():
    seats = [Scenario().seat(person) for person in range(100, 200)]
    assert sorted(seats) == sorted([*product((0.3, 0.5), (0, -15, 15, -24, 24))] * 10)


def test_impostors_sit_where_the_owner_enrolled(seated):
    evaluation, tested = evaluate(seated), seated[4:]
    enrolled = np.array([person.seats("enrolment")[0] for person in tested])
    probed = np.array([seat for person in tested for seat in person.seats("probe")])
    np.testing.assert_array_equal(evaluation.trials.tried, probed[:, None] == enrolled)
    result = tables.as_json(evaluation)
    assert (result["pairs"], result["genuine_trials"], result["impostor_trials"]) == (6, 4, 12)
    counts = {seat: rates["impostor_trials"] for seat, rates in result["seats"].items()}
    assert counts == {"30cm-left15": 6, "50cm-left15": 6}


def test_people_who_never_share_a_seat_support_no_rate(seated):
    with pytest.raises(EchoformError, match="support 25%, as only 12 pairs share a seat"):
        calibrate(list(map(in_own_seat, seated)), 0.2)


def test_the_same_burst_protocol_enrols_and_tests_in_every_seat(seated):
    class Counter:
        def scores(self, probes, enrolments, tried):
            return np.where(tried, [len(frames) for frames in enrolments], np.nan)

    trials, seats = same_burst(Counter(), seated[:2])
    assert (trials.scores == 2 * 36).all()
    assert sorted(seats) == ["30cm-left15"] * 8 + ["50cm-left15"] * 8
