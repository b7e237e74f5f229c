# The cases of intake.yaml with guided prompts, on the recorded replies of a small real model.
format: 1
name: Intake suite on SmolLM2-1.7B
cases: ../datasets/intake.jsonl
workflow: intake
reviewer: intake_reviewer
scorers: intake_scorers
arguments: {prompts: guided}
candidates:
  - model: replay:intake-smollm
gates:  # Just outside this model's scores, and too low to ship on.
  floors: {accuracy: 0.75, field_accuracy: 0.6, priority_accuracy: 0.7, right_ticket: 0.95}
  ceilings: {failure_rate: 0, llm_calls: 3}
