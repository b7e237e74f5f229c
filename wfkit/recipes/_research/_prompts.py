"""The instructions and examples of the guided steps. They are part of users' cache keys."""

from typing import Any, NamedTuple


class StepPrompt(NamedTuple):
    """What `ctx.extract` is given for one step."""

    instructions: str
    shape: dict[str, Any]
    examples: list[tuple[str, dict[str, Any]]]


PLAN = StepPrompt(
    "List the facts that must be looked up to answer the question, each as a few words to search "
    "for, in the question's language. One fact is about one thing. List no arithmetic, and "
    "nothing that the question itself gives.",
    {"facts": list[str]},
    [
        ("Who runs the night ferry?", {"facts": ["who runs the night ferry"]}),
        ("What do 7 tents weigh?", {"facts": ["weight of a tent"]}),
        (
            "How much taller is the north tower than the south one?",
            {"facts": ["height of the north tower", "height of the south tower"]},
        ),
        ("单人间和双人间的房费各是多少？", {"facts": ["单人间的房费", "双人间的房费"]}),
        (
            "What is the rent of a kayak in yen?",
            {"facts": ["rent of a kayak", "exchange rate of the yen"]},
        ),
        ("In which town is the boat show?", {"facts": ["town of the boat show"]}),
        ("云岭红茶比青山绿茶贵多少元？", {"facts": ["云岭红茶的售价", "青山绿茶的售价"]}),
        (
            "What is the gold card for 5 people over a season?",
            {"facts": ["price of the gold card"]},
        ),
        (
            "How many minutes do the red pump and the Aquamax each need for 900 litres?",
            {"facts": ["speed of the red pump", "speed of the Aquamax"]},
        ),
        ("夜班渡轮的船票多少钱？", {"facts": ["夜班渡轮的票价"]}),
    ],
)
LOOK_UP = StepPrompt(
    "Copy from the passages the one fact that is asked for, with its unit. Give null if they do "
    "not have it.",
    {"value": str | None},
    [
        (
            "Passages:\n- The north tower is 62 m high. The south tower is 48 m high.\n"
            "- The towers open at 9.\n\nFind: height of the south tower",
            {"value": "48 m"},
        ),
        (
            "Passages:\n- 早餐每位 30 元。\n- 单人间每晚 260 元，双人间每晚 380 元。\n\n"
            "Find: 单人间的房费",
            {"value": "每晚 260 元"},
        ),
    ],
)
CALCULATE = StepPrompt(
    "Write the arithmetic that answers the question from the facts: one expression for each "
    "number that is asked for, with only numbers, + - * / and brackets. Do not work it out. Give "
    "none if the facts already answer the question.",
    {"expressions": list[str]},
    [
        (
            "Facts:\n- weight of a tent: 3 kg\n\nQuestion: What do 7 tents weigh?",
            {"expressions": ["7 * 3"]},
        ),
        (
            "Facts:\n- 单人间的房费: 260 元\n- 双人间的房费: 380 元\n\n"
            "Question: 单人间和双人间的房费各是多少？",
            {"expressions": []},
        ),
        (
            "Facts:\n- height of the north tower: 62 m\n- height of the south tower: 48 m\n\n"
            "Question: How much taller is the north tower than the south one?",
            {"expressions": ["62 - 48"]},
        ),
        (
            "Facts:\n- length of the trail: 18 km\n\nQuestion: How long is the trail?",
            {"expressions": []},
        ),
        (
            "Facts:\n- flow of the pump: 50 litres a second\n\n"
            "Question: How many seconds does the pump take to fill 900 litres?",
            {"expressions": ["900 / 50"]},
        ),
        (
            "Facts:\n- fare: 28 francs\n- surcharge: 6 percent\n\n"
            "Question: What are 3 fares with the surcharge?",
            {"expressions": ["3 * 28 * (1 + 6 / 100)"]},
        ),
    ],
)
WRITE = StepPrompt(
    "Answer the question in a sentence or two, in its language, from the facts alone. Do no "
    "arithmetic: the facts have its results. Say so if a fact was not found.",
    {"answer": str},
    [
        (
            "Facts:\n- weight of a tent: 3 kg\n- 7 * 3 = 21\n\nQuestion: What do 7 tents weigh?",
            {"answer": "They weigh 21 kg."},
        ),
        (
            "Facts:\n- 单人间的房费: 260 元\n- 双人间的房费: 380 元\n\n"
            "Question: 单人间和双人间的房费各是多少？",
            {"answer": "单人间 260 元，双人间 380 元。"},
        ),
    ],
)
