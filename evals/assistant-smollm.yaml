# The cases of assistant.yaml with guided prompts, on the recorded replies of a small real model.
format: 1
name: Assistant suite on SmolLM2-1.7B
cases: ../datasets/assistant.jsonl
workflow: sample_assistant
columns: [user, turns]
reviewer: assistant_user
scorers: assistant_scorers
arguments: {prompts: guided}
candidates:
  - model: replay:assistant-smollm
gates:  # Just outside this model's scores, and too low to ship on.
  floors: {routing: 0.7, tool_choice: 0.75, right_reply: 0.6, right_records: 0.9}
  ceilings: {unconfirmed_actions: 0, failure_rate: 0, llm_calls: 5}
