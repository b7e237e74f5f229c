"""The prompts of `prompts="guided"`, with examples in both languages. They are in cache keys."""

from wfkit import Guess
from wfkit.recipes._assistant._prompts import Classification

ROUTING = Classification(
    "You sort the messages that customers send to our company. Label the latest message.",
    {
        "documents": "a general question that our help pages answer: our products, prices, times, "
        "rules or service",
        "web": "a question about news, laws, events, markets or other companies",
        "action": "a request for one of these: {actions}",
        "chat": "a greeting or thanks, or the user tells or asks about themselves and their likes",
    },
    [
        ("How much is the large model?", Guess("documents", 0.9, "FAQ")),
        ("Cancel my ticket 58.", Guess("action", 0.9, "ticket")),
        ("Will the trains run on Sunday?", Guess("web", 0.9, "news")),
        ("早上好！", Guess("chat", 0.9, "greeting")),
        ("下单后几天发货？", Guess("documents", 0.9, "FAQ")),
        ("What size do I usually wear?", Guess("chat", 0.9, "personal")),
        ("帮我查一下我的工单", Guess("action", 0.9, "ticket")),
        ("How soon do you answer letters?", Guess("documents", 0.9, "FAQ")),
        ("网上说明天有台风吗？", Guess("web", 0.9, "news")),
        ("The cable", Guess("documents", 0.3, "vague")),
        ("My parcel is lost, please file a ticket.", Guess("action", 0.9, "ticket")),
        ("Can I cancel an order after paying?", Guess("documents", 0.9, "FAQ")),
        ("Keep in mind that I work nights.", Guess("chat", 0.9, "personal")),
        ("What do reviews say of Acme's printer?", Guess("web", 0.9, "others")),
        ("会员每年多少钱？", Guess("documents", 0.9, "FAQ")),
        ("Any progress on ticket 7?", Guess("action", 0.9, "ticket")),
        ("你记得我住哪里吗？", Guess("chat", 0.9, "personal")),
        ("What does the law say on drones?", Guess("web", 0.9, "law")),
        ("Which payment method do I prefer?", Guess("chat", 0.9, "personal")),
        ("My fan is noisy. How do I clean it?", Guess("documents", 0.9, "FAQ")),
        ("OK, thank you. Bye!", Guess("chat", 0.9, "thanks")),
        ("What are your opening hours?", Guess("documents", 0.9, "FAQ")),
        ("Remember that my desk is by the window.", Guess("chat", 0.9, "personal")),
        ("How much luggage do airlines take for free?", Guess("web", 0.9, "others")),
    ],
)
TOOL_CHOICE = Classification(
    "Choose the tool that does what the user's latest message asks.",
    {},  # Each assistant has its own tools, and shows the examples of those.
    [
        ("Please close ticket 58.", Guess("close_ticket", 0.9, "close")),
        ("Any progress on ticket 7?", Guess("read_ticket", 0.9, "one ticket")),
        ("My parcel is lost, please file a ticket.", Guess("open_ticket", 0.9, "new problem")),
        ("Which tickets do I have?", Guess("list_tickets", 0.9, "all tickets")),
        ("工单 64 处理得怎么样了？", Guess("read_ticket", 0.9, "one ticket")),
        ("Email the form to [EMAIL_1].", Guess("send_mail", 0.9, "mail")),
        ("风扇坏了，帮我提交一个工单。", Guess("open_ticket", 0.9, "new problem")),
        ("我有哪些工单？", Guess("list_tickets", 0.9, "all tickets")),
        ("问题解决了，把工单 31 关掉吧。", Guess("close_ticket", 0.9, "close")),
    ],
)
RELEVANCE = Classification(
    "Decide whether the passage answers the question.",
    {"yes": "it has what is asked for", "no": "it is about something else"},
    [
        (
            "Passage: The pool opens at 7.\nQuestion: How early can I swim?",
            Guess("yes", 0.9, "at 7"),
        ),
        (
            "Passage: Towels cost 2 euros.\nQuestion: How deep is the pool?",
            Guess("no", 0.9, "towels"),
        ),
        ("Passage: 午餐 30 元。\nQuestion: 几点退房？", Guess("no", 0.9, "lunch")),
        ("Passage: 不可带狗。\nQuestion: 能带狗吗？", Guess("yes", 0.9, "no dogs")),
    ],
)
REWORD = (
    "Give the key words of a help page that would answer the question, in the question's "
    "language. Use other words than the question does."
)
REWORD_EXAMPLES = [
    ("Can I bring my dog?", {"words": "pets animals allowed"}),
    ("进不去账号", {"words": "登录 密码"}),
    ("I want to stop paying every month", {"words": "cancel subscription billing"}),
]
REMEMBERING = Classification(
    "Decide whether the user's message tells us something to keep for later conversations.",
    {
        "skip": "a question, a request, a greeting or a passing problem",
        "keep": "it states a lasting fact about the user, or a preference",
    },
    [
        ("I am left-handed.", Guess("keep", 0.9, "fact")),
        ("Cancel my order, it came broken.", Guess("skip", 0.9, "request")),
        ("我住在杭州。", Guess("keep", 0.9, "fact")),
        ("Do you know where I live?", Guess("skip", 0.9, "question")),
        ("怎么付款？", Guess("skip", 0.9, "question")),
        ("Always write to me in French.", Guess("keep", 0.9, "preference")),
        ("Good morning!", Guess("skip", 0.9, "greeting")),
    ],
)
_ROLE = "You are a support assistant. "
DUTIES = {
    "action": _ROLE + "Call the tool to do what the user's latest message asks.",
    "chat": _ROLE + "Reply to the user in one short sentence, in their language. "
    "You have no tools, so promise no action.",
}
