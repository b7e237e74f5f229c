from pathlib import Path

MY_MODELS = """
import wfkit as wk

def rules(word):
    return wk.model("keywords", rules={"bug": [word], "billing": ["billing"]})
"""


def test_a_model_is_named_by_its_import_path_and_gets_the_options(wfkit):
    Path("flag_models.py").write_text(MY_MODELS)
    result = wfkit("tickets.csv", "--model", "flag_models:rules", "--option", "word=bug", "--json")
    assert result.first["metrics"]["accuracy"] == 1


def test_a_suite_finds_a_model_beside_it(wfkit):
    Path("suites").mkdir()
    Path("suites/suite_models.py").write_text(MY_MODELS)
    candidate = '{model: "suite_models:rules", word: bug}'
    Path("suites/own.yaml").write_text(f"tickets: ../tickets.csv\ncandidates: [{candidate}]")
    assert wfkit("suites/own.yaml", "--json").first["metrics"]["accuracy"] == 1
