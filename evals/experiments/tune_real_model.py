"""Tune a small real language model on BANKING77, and print the result as it is.

Usage: python evals/experiments/tune_real_model.py URL MODEL
docs/guides/local-models.md shows how to serve SmolLM2-1.7B. The replies are cached, so it can be
stopped.
"""

import sys

import wfkit as wk

INTENTS, TICKETS_EACH = 16, 10


def main(url: str, name: str) -> None:
    tickets = wk.load_tickets("banking77")
    intents = tickets["label"].drop_duplicates().sample(INTENTS, random_state=0)
    tickets = tickets[tickets["label"].isin(intents)]
    tickets = tickets.groupby("label").sample(TICKETS_EACH, random_state=0)
    llm = wk.model(
        f"openai:{name}",
        base_url=url,
        api_key="unused",
        confidence="logprobs",
        temperature=0,
        max_tokens=120,
        timeout=600,
        price=(0, 0),
    )
    tuned = wk.tune(tickets, llm, max_error=0.1, concurrency=1)
    print(tuned, tuned.table.round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
