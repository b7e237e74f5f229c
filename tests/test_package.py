import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

import wfkit as wk

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))]


def test_every_public_name_resolves():
    assert all(getattr(wk, name) for name in wk.__all__)
    with pytest.raises(AttributeError):
        wk.nothing  # noqa: B018


def test_only_public_names_are_listed_and_testing_loads_on_request():
    assert set(dir(wk)) == {*wk.__all__, "__version__"}
    assert "testing" not in wk.__all__
    assert wk.testing.__name__ == "wfkit.testing"


@pytest.mark.parametrize("package", [wk, wk.agents, wk.recipes], ids=lambda p: p.__name__)
def test_the_docs_list_every_public_name(package):
    page = (ROOT / "docs" / "reference" / "api.md").read_text("utf-8")
    section = page.split(f"## {package.__name__}\n")[1].split("\n## ")[0]
    assert set(package.__all__) - set(re.findall(r"`(\w+)`", section)) <= {"agents", "recipes"}


def test_the_command_gives_the_version():
    printed = subprocess.check_output([sys.executable, "-m", "wfkit", "--version"], text=True)
    assert printed.split() == ["wfkit", version("wfkit")]


def test_running_a_workflow_imports_no_heavy_library():
    script = (
        "import sys, wfkit as wk;"
        "wk.recipes.triage(['bug']).run({'text': 'a bug'}, llm=wk.model('keywords'));"
        "print({'pandas', 'numpy', 'matplotlib', 'openai'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize("page", [p for p in PAGES if "```python" in (ROOT / p).read_text("utf-8")])
def test_the_examples_in_a_page_run(page, tmp_path, monkeypatch, request):
    if page.endswith("tutorial.md"):
        request.getfixturevalue("data_dir")
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    names = {}
    exec("\n".join(examples), names)
    assert any(isinstance(value, wk.Workflow | wk.Model) for value in names.values())


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page for page in PAGES[1:] if f"]({page})" not in readme] == []


def test_the_pages_that_the_code_names_exist():
    sources = [
        *ROOT.glob("wfkit/**/*.py"),
        *ROOT.glob("evals/**/*.py"),
        *ROOT.glob("notebooks/*nb"),
    ]
    text = "".join(source.read_text("utf-8") for source in sources)
    assert set(re.findall(r"docs/[\w/-]+\.md", text)) <= set(PAGES)


@pytest.mark.parametrize("page", [*PAGES, "datasets/README.md"])
def test_the_links_in_a_page_lead_somewhere(page):
    page = ROOT / page
    for file, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]
