# The cases of orders.yaml with guided prompts, on the recorded replies of a small real model.
format: 1
name: Orders suite on SmolLM2-1.7B
cases: ../datasets/orders.jsonl
workflow: orders
columns: [sender, attachment]
scorers: order_scorers
arguments: {prompts: guided}
candidates:
  - model: replay:orders-smollm
gates:  # Just outside this model's scores, and too low to ship on.
  floors: {right_record: 0.75, right_mail: 0.95, settled_alone: 0.8}
  ceilings: {unapproved: 0, llm_calls: 3}
