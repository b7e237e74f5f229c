# Real tickets through a real model on llama.cpp. `make real` starts the server and runs this.
format: 1
name: BANKING77 on SmolLM2-135M-Instruct
tickets:
  source: banking77
  only: [age_limit, card_arrival, change_pin, exchange_rate, lost_or_stolen_card,
         request_refund, terminate_account, top_up_failed]
  limit: 200
workflow: triage
costs: {human: 1.0, error: 5.0}
concurrency: 2
candidates:
  - model: openai:smollm2-135m
    base_url: http://127.0.0.1:8931/v1
    confidence: logprobs
    temperature: 0
    max_completion_tokens: 120
    timeout: 120
    price: [0, 0]
