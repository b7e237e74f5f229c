# The intake recipe. To change it, copy this file and load it with wk.load_workflow.
format: 1
name: intake
params:
  most_returns: 2
  threshold: null  # With none, a person confirms every ticket.
  fields_threshold: 0.6  # With none, no model checks the fields of a ticket that is filed.
max_steps: 40
world: wfkit.recipes.intake_steps:office
sandbox: wfkit.recipes.intake_steps:sandbox
nodes:
  register:
    run: wfkit.recipes.intake_steps:register
    to: classify
    writes: [ticket, returns, notes]
  classify:
    run: wfkit.recipes.intake_steps:gated_classify
    to: extract
    writes: [label, confidence]
  extract:
    run: wfkit.recipes.intake_steps:extract
    to: prioritise
    writes: [fields, problem]
  prioritise:
    run: wfkit.recipes.intake_steps:prioritise
    to: confirm
    writes: priority
  confirm:
    run: wfkit.recipes.intake_steps:gated_confirm
    to: [file, send_back]
    writes: [status, problem]
  send_back:
    run: wfkit.recipes.intake_steps:send_back
    to: [extract, confirm, file]
    writes: [label, fields, problem, priority, notes, returns, status]
  file: wfkit.recipes.intake_steps:file
