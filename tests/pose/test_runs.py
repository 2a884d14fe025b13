"""The runs of frames that the `fast` model is trained on."""

from dataclasses import replace
from itertools import islice

import numpy as np
import torch

from echoform.learn.rows import Rows
from echoform.pose import runs
from echoform.pose.installation import Installation
from echoform.pose.simulate import Scenario, simulate
from echoform.pose.survey import Survey
from echoform.pose.training_set import TrainingSet


def test_a_sum_of_takes_has_the_signal_and_the_labels_of_each(tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "_DRIFT", np.zeros(2))
    for people, takes in ((1, 4), (3, 2)):
        list(simulate(Scenario(people=(people, people), seconds=1, seed=31), tmp_path, takes))
    survey = Survey.of(tmp_path, 0)
    installation = Installation.fit(survey)
    data = TrainingSet.load(
        survey, installation.nodes, installation, "takes", tmp_path, lambda takes: None
    )
    signal_of = {}
    for take, example in enumerate(data.training):
        people = example.labels.people
        marked = replace(people, keypoints=people.keypoints.astype(np.float32))
        for frame, keypoints in zip(marked.frame, marked.keypoints, strict=True):
            keypoints[0, :2] = take, frame  # people who stand still would look alike
            signal_of[keypoints.tobytes()] = take, example.frames.looks[frame]
        data.training[take] = replace(example, labels=replace(example.labels, people=marked))

    source = runs.Runs(data, installation, tmp_path, torch.device("cpu"))
    mixes = []
    for batch in islice(source.batches(10, 8, np.random.default_rng(0)), 10):
        for looks, targets in zip(batch.looks[4].numpy(), batch.targets[4].numpy(), strict=True):
            people = [row[4:].tobytes() for row in targets if row.any()]
            takes = dict(signal_of[person] for person in people)
            assert np.allclose(looks, np.sum(list(takes.values()), 0, np.float32), atol=1e-5)
            mixes.append((len(takes), len(people)))
    assert set(mixes) == {(1, 1), (1, 3), (2, 2), (3, 3)}


def test_rows_are_read_by_array_and_end_in_zeros(tmp_path):
    rows = Rows([np.array([1, 2, 3]), np.array([4, 5, 6, 7, 8])], tmp_path, torch.device("cpu"))
    arrays, firsts, strides = np.array([[0, 1, -1], [1, 0, 0], [1, 2, 1]])
    assert rows.read(arrays, firsts, strides, 4).T.tolist() == [[2, 3, 0, 0], [4, 6, 8, 0], [0] * 4]
