from pathlib import Path

import pandas as pd

import wfkit as wk


def test_sheets_lead_from_no_labels_to_a_policy(wfkit):
    rows = [(f"ticket {n}", "bug" if n % 2 else "billing", n / 200) for n in range(200)]
    pd.DataFrame({"text": [row[0] for row in rows]}).to_csv("new.csv", index=False)
    opinions = {text: (label, confidence) for text, label, confidence in rows}
    Path("old_desk.py").write_text(f"import wfkit\nllm = wfkit.classifier({opinions}.get)")
    flags = ["new.csv", "--model", "old_desk:llm", "--labels", "bug,billing", "--no-reply", "--csv"]
    flags += ["--max-error", 0.1, "--at-least", 200]
    sent = wfkit(*flags, command="label")
    sheet = Path("wfkit-labels", "to-label-0000.csv")
    assert sent.status == 0 and "Go on" in sent.out and str(sheet) in sent.out

    table = pd.read_csv(sheet, dtype=str)
    assert list(table) == ["id", "text", "label"]
    table.assign(label=table.text.map({row[0]: row[1] for row in rows})).to_csv(sheet, index=False)
    back = wfkit(*flags, "--answers", sheet, "--add-random", 30, command="label")
    assert back.status == 0 and f"{len(table)} new answers" in back.out
    assert wk.Policy.load("wfkit-labels/policy.json").certified
    labelled = wk.load_tickets("wfkit-labels/labelled.csv", unlabelled=True)
    assert (labelled.label != "").sum() == len(table)

    other = wfkit(*flags, "--seed", 1, command="label")
    assert other.status == 2 and "seed=0" in other.err
