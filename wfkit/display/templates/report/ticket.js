// One ticket of the browser: its line, and its whole text and trace once it is opened.
// Users' text only ever becomes text nodes.
const FATES = { wrong: "automatic, wrong", auto: "automatic", human: "to a person", failed: "failed" };
const PREVIEW = 160;

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function answerLine(data, model, i) {
  const fate = model.fate(i);
  const name = element("span", "quiet", data.models.length > 1 ? `${model.name}: ` : "Model: ");
  if (!fate) return element("span", "answer", name, "not run");
  const confidence = model.confidence[i] === null ? "" : ` (${Number(model.confidence[i].toPrecision(4))})`;
  const label = element("span", model.isMissed(i) ? "missed" : "", data.labels[model.predicted[i]] || "no label");
  return element("span", "answer", name, label, confidence, " ", element("span", `fate ${fate}`, FATES[fate]));
}

function traceTable(data, steps, text) {
  const table = element("table", "trace");
  let previous;
  for (const [node, kind, line, body] of steps.map((number) => data.steps[number])) {
    const whole = element("div", "text", data.bodies[body].join(text));
    const detail = body ? element("details", "", element("summary", "", line), whole) : line;
    const cells = [element("th", "", node === previous ? "" : node), element("td", "quiet", kind), element("td", "", detail)];
    table.append(element("tr", "", ...cells));
    previous = node;
  }
  return table;
}

function runOf(data, model, i) {
  const parts = [element("h4", "", `What ${model.name} did at ${model.setting}`)];
  for (const [name, values] of Object.entries(model.fields)) {
    const [truth, given] = values[i];
    parts.push(element("p", "", `${name}: it gave ${given || "none"}, and the true value is ${truth || "unknown"}.`));
  }
  if (model.traces[i]) return [...parts, traceTable(data, model.traces[i], data.texts[i])];
  const note = element("p", "quiet", `This page leaves out its trace. In Python, result.run(${JSON.stringify(data.ids[i])}) has it.`);
  return [...parts, element("p", "", model.paths[model.path[i]]), note];
}

function ticketItem(data, models, i) {
  const text = data.texts[i];
  const start = [...text.slice(0, 2 * PREVIEW)].slice(0, PREVIEW).join("");
  const rest = start === text ? "" : element("span", "quiet", "… (open for the whole text)");
  const truth = element("span", "answer", element("span", "quiet", "True label: "), data.labels[data.truths[i]] || "unknown");
  const answers = models.map((model) => answerLine(data, model, i));
  const line = element("span", "preview", element("span", "quiet", `${data.ids[i]} `), start, rest);
  const item = element("details", "ticket", element("summary", "", line, element("span", "answers", truth, ...answers)));
  const open = () => {
    const runs = models.filter((model) => model.fate(i)).flatMap((model) => runOf(data, model, i));
    item.append(element("div", "text whole", text), ...runs);
  };
  item.addEventListener("toggle", open, { once: true });
  return item;
}
