"""Every worker has a subject, and none excuses itself without a reason."""

import pytest
from harness.catalogue import CATALOGUE
from languages.rows import ROWS
from languages.subject import SUBJECTS, Subject


def test_the_subjects_are_those_of_the_catalogue():
    assert {"python", "node"} <= CATALOGUE.keys()
    assert {path.parent.name for path in SUBJECTS.glob("*/subject.yaml")} == CATALOGUE.keys()


@pytest.mark.parametrize("worker", CATALOGUE)
def test_another_outcome_has_a_reason_and_still_expects_something(worker):
    subject = Subject.of(worker)
    for name, outcome in subject.instead.items():
        assert outcome["why"]
        assert outcome.keys() <= {"why", "status", "body", "headers", "log"}
        assert subject.row(name) != ROWS[name]
        assert subject.row(name).body is not None or subject.row(name).log
