# The cases of research.yaml with guided prompts, on the recorded replies of a small real model.
format: 1
name: Research suite on SmolLM2-1.7B
cases: ../datasets/research.jsonl
workflow: sample_research
scorers: research_scorers
arguments: {prompts: guided}
candidates:
  - model: replay:research-smollm
gates:  # Just outside this model's scores, and too low to ship on.
  floors: {success: 0.25}
  ceilings: {invented_tools: 0, failure_rate: 0, llm_calls: 6}
