"""Whether a user's message is worth remembering."""

import re

from wfkit import Context
from wfkit.recipes._assistant._guided_prompts import REMEMBERING
from wfkit.recipes._assistant._readings import language_of

_TRIGGERS = re.compile(
    r"(?<!you )\bremember\b|\bi prefer\b|\bcall me\b|\bmy name is\b|记住|我喜欢|我习惯|叫我",
    re.IGNORECASE,
)
_ASK = ("Shall I remember this for next time? (yes/no)", "需要我记住这条信息吗？（是/否）")


def has_trigger(ctx: Context) -> bool:
    """Whether it has a phrase such as "I prefer", and is no question."""
    said = str(ctx.state["text"]).strip()
    return bool(_TRIGGERS.search(said)) and not said.endswith(("?", "？"))


def is_worth_keeping(ctx: Context) -> bool:
    """A model's opinion. If it would keep the message but is unsure, the user decides."""
    said = ctx.state["request"]
    guess = REMEMBERING.ask(ctx, said)
    if guess.label != "keep":
        return False
    if ctx.passes(guess.confidence, "remember_threshold", label="keep"):
        return True
    return bool(ctx.ask_human(f"{_ASK[language_of(said)]}\n{said}", ["yes", "no"]) == "yes")
