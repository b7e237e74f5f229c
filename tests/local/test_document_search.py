import pytest

import wfkit as wk
from wfkit.agents import document_tools

ENGLISH = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PAGES = {
    "a.md": "# Refunds\n\nPurchases are reimbursed in full within 14 days.",
    "b.md": "# Delivery\n\nParcels leave the warehouse on weekdays.",
    "c.md": "# Signing in\n\nReset a forgotten password from the start page.",
    "d.md": "# Error codes\n\nZX-4471: clean the rollers.",
    "e.md": "# 营业时间\n\n门店每天九点开门。",
}


def write(folder, pages):
    for name, text in pages.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


@pytest.fixture
def pages(downloaded, tmp_path):
    downloaded(ENGLISH, "onnx/model.onnx", "onnxruntime", "tokenizers")
    (tmp_path / "pages").mkdir()
    return write(tmp_path / "pages", PAGES)


def test_a_page_is_found_by_meaning_though_many_others_share_a_word_with_the_query(pages):
    assert document_tools(pages)[0]("can I get my money back") == []
    write(pages, {f"{n}.md": f"Get to socket {n} at the back of the printer." for n in range(9)})
    search = document_tools(pages, embed=ENGLISH)[0]
    assert search("can I get my money back")[0]["document"] == "a.md"


def test_codes_and_text_that_the_model_cannot_read_are_found_by_their_words(pages):
    search = document_tools(pages, embed=ENGLISH)[0]
    assert search("ZX-4471")[0]["document"] == "d.md"
    assert "e.md" in [hit["document"] for hit in search("几点营业")[:2]]
    assert search(" ") == []


def test_a_page_that_is_added_later_is_found(pages):
    search = document_tools(pages, embed=ENGLISH)[0]
    write(pages, {"f.md": "Dogs and cats are welcome in all rooms."})
    assert search("may I bring a pet")[0]["document"] == "f.md"


def test_the_assistant_searches_by_meaning(pages, tmp_path):
    flow = wk.recipes.assistant(tmp_path / "desk", documents=pages, embed=ENGLISH)
    look = {"tool": "search_documents", "arguments": {"query": "can I get my money back"}}
    replies = [{"label": "no"}, {"label": "documents", "confidence": 0.9}, look]
    llm = wk.ScriptedLLM([*replies, ("reimbursed", "Yes.")])
    assert flow.run({"text": "Money back?", "user": "u1"}, llm=llm).state["reply"] == "Yes."


def test_research_searches_by_meaning(pages):
    flow = wk.recipes.research(documents=pages, embed=ENGLISH, prompts="guided")
    asked = "can I get my money back"
    replies = [{"facts": [asked]}, ("reimbursed", {"value": "within 14 days"}), {"expressions": []}]
    replies += [{"answer": "Yes, within 14 days."}, {"label": "supported", "confidence": 0.9}]
    with wk.ScriptedLLM(replies) as llm:
        run = flow.run({"text": asked}, llm=llm)
    assert (run.state["answer"], run.state["sources"]) == ("Yes, within 14 days.", ["a.md"])


def test_the_guided_assistant_quotes_a_page_that_it_found_by_meaning(pages, tmp_path):
    flow = wk.recipes.assistant(tmp_path / "desk", documents=pages, embed=ENGLISH, prompts="guided")
    llm = wk.ScriptedLLM({"label": x, "confidence": 0.9} for x in ("documents", "yes", "skip"))
    run = flow.run({"text": "can I get my money back", "user": "u1"}, llm=llm)
    assert run.state["reply"] == "Refunds: Purchases are reimbursed in full within 14 days. (a.md)"


def test_a_multilingual_model_finds_chinese_even_at_the_end_of_a_long_passage(downloaded, tmp_path):
    downloaded(MULTILINGUAL, "model.safetensors", "torch", "transformers")
    refunds = "本店位于市中心，交通便利。" * 40 + "购买后十四天内可申请全额退款，款项原路返还。" * 8
    write(tmp_path, PAGES | {"a.md": refunds, "f.md": "包裹每个工作日从仓库发出。"})
    search = document_tools(tmp_path, embed=MULTILINGUAL)[0]
    assert search("钱能拿回来吗")[0]["document"] == "a.md"
