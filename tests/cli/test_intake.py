"""`wfkit eval --workflow intake` on a file whose labels are not the sample's kinds."""

from pathlib import Path

import pytest

KINDS = "kinds:\n  bug: {fields: {crash: boolean}}\n  billing: About an invoice.\n"


@pytest.mark.parametrize(("flags", "auto"), [([], 1), (["--argument", "kinds=kinds.yaml"], 0.5)])
def test_the_files_labels_or_the_users_kinds_are_filed(wfkit, flags, auto):
    Path("kinds.yaml").write_text(KINDS)
    result = wfkit("tickets.csv", "--workflow", "intake", "--threshold", 0, "--json", *flags)
    # The baseline can only classify, so a kind with fields goes to a person.
    assert (result.first["metrics"]["accuracy"], result.first["metrics"]["auto_rate"]) == (1, auto)
