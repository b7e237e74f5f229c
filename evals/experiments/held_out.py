"""One threshold, a threshold per class and a cascade, on BANKING77 tickets not used for tuning.

Both models learn from the training set. The test set is halved at random several times: one half
tunes a setting, and the other measures it. Use `make held-out`.
"""

import pandas as pd

import wfkit as wk

TARGETS = (0.02, 0.05)
SPLITS = 10


class Remembering(wk.Model):
    """Asks about each ticket once for all the splits, which these two models' answers allow."""

    can_write = False

    def __init__(self, model: wk.Model) -> None:
        self.name, self.model = model.name, model
        self.replies: dict[str, wk.Reply] = {}

    def complete(self, request: wk.Request) -> wk.Reply:
        text = request.messages[-1]["content"]
        if text not in self.replies:
            self.replies[text] = self.model.complete(request)
        return self.replies[text]


def main() -> None:
    train, tickets = wk.load_tickets("banking77:train"), wk.load_tickets("banking77")
    first = Remembering(wk.model("embed:Xenova/all-MiniLM-L6-v2", train=train))
    llm = {"cheap": first, "default": Remembering(wk.model("baseline", train=train))}
    alone, cascade = (wk.recipes.triage(train["label"], cascade=on) for on in (False, True))
    ways = {"single": (alone, False), "per class": (alone, True), "cascade": (cascade, False)}
    rows = []
    for seed in range(SPLITS):
        halves = wk.split(tickets, 0.5, seed)
        sweeps = {
            flow: [wk.sweep(flow, half, {"threshold": [0]}, llm) for half in halves]
            for flow in (alone, cascade)
        }
        for target in TARGETS:
            for name, (flow, per_class) in ways.items():
                tuning, held_out = sweeps[flow]
                advice = tuning.recommend(target, per_class=per_class, cascade=flow is cascade)
                row = {"target": target, "way": name, "certified": advice.certified, "auto": 0.0}
                if advice.certified:
                    result = held_out.at(**advice.params)
                    error = result.metrics["auto_error"] or 0
                    row |= {"auto": result.metrics["auto_rate"], "error": error}
                    row["over target"] = float(error > target)
                    row["baseline asked"] = result.by_node()["tickets"]["classify"] / len(halves[1])
                rows.append(row)
    print(pd.DataFrame(rows).groupby(["target", "way"], sort=False).mean().round(4).to_string())


if __name__ == "__main__":
    main()
