"""One conversation, saved in every way, gives the same text."""

import json

import pandas as pd
import pytest

import wfkit as wk

pytestmark = pytest.mark.filterwarnings("error")
TALK = [("ann", "Charged twice"), ("ann", "On Monday"), ("bo", "Sent to billing"), ("ann", "Ta")]
OPENING = "Charged twice\n\nOn Monday"
ROLES = {"ann": "customer", "bo": "agent"}
SHAPES = {
    "chat": lambda who, text: {"role": ROLES[who], "content": text},
    "parts": lambda who, text: {"role": ROLES[who], "content": [{"type": "text", "text": text}]},
    "object": lambda who, text: {"author": {"type": ROLES[who], "name": who}, "body": text},
    "flag": lambda who, text: {"incoming": who == "ann", "body": f"<p>{text}</p>"},
    "requester": lambda who, text: {"author_id": who, "plain_body": text},
    "chinese": lambda who, text: {"角色": "客户" if who == "ann" else "客服", "内容": text},
}


def ticket(shape="chat", talk=TALK, **more):
    messages = [SHAPES[shape](*message) for message in talk]
    return pd.DataFrame([{"messages": messages, "label": "billing"} | more])


def text_of(source, **options):
    return wk.load_tickets(source, **options).text.item()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("greeting", [[], [("bo", "How can I help?")]])
def test_the_text_is_what_the_customer_wrote_before_the_first_reply(shape, greeting):
    assert text_of(ticket(shape, greeting + TALK, requester_id="ann")) == OPENING


def test_a_list_is_read_from_any_format(load):
    table = ticket()
    as_json = table.assign(messages=table.messages.map(json.dumps))
    for content in (
        table.to_json(orient="records"),
        table.to_parquet(),
        table.to_csv(index=False),
        as_json.to_csv(index=False),
    ):
        assert load(content).text.item() == OPENING
    with pytest.raises(wk.InputError, match="row 1, has a list of messages that is not valid"):
        wk.load_tickets(as_json.assign(messages=as_json.messages.str[:50]))


@pytest.mark.parametrize(
    ("messages", "text"),
    [
        ("first", "Charged twice"),
        ("customer", f"{OPENING}\n\nTa"),
        (
            "all",
            "Customer: Charged twice\n\nCustomer: On Monday\n\nStaff: Sent to billing\n\n"
            "Customer: Ta",
        ),
    ],
)
def test_other_messages_can_be_chosen(messages, text):
    assert text_of(ticket(), messages=messages) == text


def test_after_a_description_a_first_message_of_the_staff_is_a_reply():
    table = ticket(talk=TALK[2:], subject="Bill", description="Charged twice")
    assert text_of(table, text=["description", "messages"]) == "Charged twice"
    assert text_of(table, text=["subject", "messages"]) == "Bill\n\nTa"


def test_with_names_alone_the_staff_can_be_named():
    talk = [("Bo <bo@desk.example>", "Hello"), *TALK[:2], ("cy@desk.example", "Sent to billing")]
    assert text_of(ticket("requester", talk), staff="@desk.example") == OPENING
    with pytest.warns(UserWarning, match="whoever wrote first"):
        assert text_of(ticket("requester")) == OPENING
    with pytest.raises(wk.InputError, match=r'no message by "bob".*"ann", "bo"'):
        text_of(ticket("requester"), staff="bob")


def test_with_no_authors_only_the_first_message_is_safe():
    table = pd.DataFrame([{"text": [text for _, text in TALK], "label": "billing"}])
    with pytest.warns(UserWarning, match="were left out of 1 row"):
        assert text_of(table) == "Charged twice"
    assert text_of(table, messages="all") == f"{OPENING}\n\nSent to billing\n\nTa"


def test_unusual_keys_can_be_named():
    table = pd.DataFrame([{"log": [{"by": who, "said": s} for who, s in TALK], "label": "x"}])
    with pytest.raises(wk.InputError, match=r'"by", "said".*"log\.KEY"'):
        text_of(table, text="log")
    assert text_of(table, text="log.said", author="by", staff="bo") == OPENING


def test_the_latest_message_may_come_first():
    messages = [
        {"role": ROLES[who], "text": text, "created_at": f"2030-01-02 {8 + hour}:00"}
        for hour, (who, text) in enumerate(TALK)
    ]
    assert text_of(pd.DataFrame([{"text": messages[::-1], "label": "x"}])) == OPENING


def test_rows_of_messages_become_tickets(load, caplog):
    export = """Ticket ID,Time,Role,Subject,Message,Queue,Plan
7,2030-01-02 11:00,customer,Re: Bill,Ta,billing,
8,2030-01-02 09:30,customer,App,It crashes,bug,free
7,2030-01-02 10:00,agent,Re: Bill,Sent to billing,,
7,2030-01-02 09:00,customer,,On Monday,,
7,2030-01-02 08:00,customer,Bill,Charged twice,inbox,pro
"""
    with pytest.warns(UserWarning, match="last of several labels.*1 row: 2"):
        tickets = load(export, thread="Ticket ID")
    assert tickets[["id", "text", "label", "Plan"]].values.tolist() == [
        ["7", f"Bill\n\n{OPENING}", "billing", "pro"],
        ["8", "App\n\nIt crashes", "bug", "free"],
    ]
    with pytest.warns(UserWarning, match="no label|repeated id"):
        load(export)
    assert "name that column with --thread" in caplog.text
    with pytest.raises(wk.InputError, match='row 3, has nothing in "Ticket ID"'):
        load(export.replace("\n8,", "\n,"), thread="Ticket ID")


JIRA = """Summary,Description,Issue Type,Reporter,Labels,Labels,Comment,Comment,Comment
Bill,Charged twice,Task,ann,vip,card,{0};ann;On Monday; at 9,{0};bo;Sent to billing,{0};ann;Ta
App,It crashes,Bug,cy,app,,{0};bo;A known bug,{0};cy;Good,
""".format("30/Jun/25 9:54 AM")


def test_jiras_comments_are_a_thread(load, caplog):
    assert load(JIRA).text[0] == "Bill\n\nCharged twice"
    assert 'kept repeated columns apart, numbered from _2: "Comment"' in caplog.text
    assert load(JIRA, text=["Summary", "Comment"]).text.tolist() == [
        "Bill\n\nOn Monday; at 9",
        "App",
    ]


def test_jiras_labels_are_a_list(load):
    assert load(JIRA).Labels.tolist() == [["vip", "card"], ["app"]]
    with pytest.warns(UserWarning, match="holds lists"):
        assert load(JIRA, label="Labels").label.tolist() == ["['card', 'vip']", "app"]
    assert load(JIRA, label=5).label.tolist() == ["vip", "app"]


def test_options_for_threads_are_not_ignored_without_one(load):
    with pytest.raises(wk.InputError, match="no messages to choose from"):
        load("text,label\na,b\n", staff="bo")


def unquoted(mail):
    return text_of(pd.DataFrame([{"text": mail, "label": "x"}]), strip_quotes=True)


@pytest.mark.parametrize(
    "mail",
    [
        "{}\n\nBest regards,\nAnn\n\nOn 5 Jan 2030, Bo <bo@desk.example> wrote:\n> billing",
        "{}\r\n\r\nFrom: Bo\r\nSent: Monday\r\nSubject: Bill\r\n\r\nbilling",
        "On 5 Jan 2030, Bo wrote:\n> billing\n\n{}",
        "{}\n-- \nAnn",
        "{}\n\nSent from my iPhone",
        "{}\n\n在 2030年1月5日 10:00，客服 写道：\n> 账单",
        "{}\n\n发件人：客服\n发送时间：2030年1月5日\n\n账单",
        "{}\n\n------ 原始邮件 ------\n发件人: 客服\n发送时间: 2030年1月5日\n\n账单",
    ],
)
def test_quoted_mail_and_signatures_can_be_left_out(mail):
    assert unquoted(mail.format("Steps:\n- pay\n- 失败")) == "Steps:\n- pay\n- 失败"


@pytest.mark.parametrize(
    "mail",
    [
        "Hi,\nThanks, but it still fails.",
        "My flight\nFrom: London\nTo: Paris\nwas cancelled",
        "Warning: my mail is lost",
        "See this\n--- Forwarded message ---\nFrom: a@b.example\nSubject: Bill\n\nCharged twice",
        "Sent from my iPhone",
        "A long log\n" * 1500,
    ],
    ids=lambda mail: mail[:12],
)
def test_the_customers_own_words_are_not_taken_for_a_quote(mail):
    assert unquoted(mail) == mail


@pytest.mark.parametrize(
    ("form", "every", "warns"),
    [
        ("Help {n}. {label}", 1, True),
        ("[{label}] Help {n}", 3, True),
        ("Help {n}. I have moved this to the {label} team", 3, True),
        ("请帮忙{n}，已转给{label}", 3, True),
        ("I want a {label}, order {n}", 3, False),
        ("Pick refund or repair. Help {n}", 1, False),
    ],
)
def test_inspect_warns_when_the_text_holds_its_own_label(form, every, warns):
    labels = ["refund", "repair"] * 15
    texts = [
        (form if n % every == 0 else "Help").format(n=n, label=x) for n, x in enumerate(labels)
    ]
    found = wk.inspect(pd.DataFrame({"text": texts, "label": labels}))
    assert ("its own label" in repr(found)) == warns
