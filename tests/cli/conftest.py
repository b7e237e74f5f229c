import json
import sys
from types import SimpleNamespace

import pytest

from wfkit.cli._main import main


@pytest.fixture
def wfkit(monkeypatch, capsys, tmp_path, make_tickets):
    """Runs `wfkit eval` in a scratch folder that holds tickets.csv."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    tickets = make_tickets(40, ["bug", "billing"])
    tickets.assign(text=tickets.text + " about " + tickets.label).to_csv("tickets.csv", index=False)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["wfkit", "eval", *map(str, arguments)])
        with pytest.raises(SystemExit) as leaving:
            main()
        out, err = capsys.readouterr()
        result = SimpleNamespace(status=leaving.value.code, out=out, err=err)
        if "--json" in arguments and result.status == 0:
            result.json = json.loads(out)
            result.first = result.json["candidates"][0]
        return result

    return run
