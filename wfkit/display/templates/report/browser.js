// The ticket browser: its filters and its list. It follows each model's slider.
const FIRST_LISTED = 10;
const MORE_LISTED = 50;
const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

function openModel(data, columns) {
  const spans = data.ids.map(() => []);
  for (let k = 0; k < columns.spans.length; k += 3) spans[columns.spans[k]].push(k);
  const model = { ...columns, at: columns.start, now: columns.setting };
  // A ticket that was not run has no fate.
  model.fate = (i, at = model.at) => {
    const span = spans[i].findLast((k) => columns.spans[k + 1] <= at);
    return data.fates[columns.spans[span + 2]];
  };
  model.isMissed = (i) => data.truths[i] !== 0 && model.predicted[i] !== data.truths[i];
  return model;
}

function startBrowser(root) {
  const one = (selector) => root.querySelector(selector);
  const data = JSON.parse(one("script").textContent);
  const models = data.models.map((columns) => openModel(data, columns));
  const form = one("form");
  const inputs = form.elements;
  const fold = (text) => text.normalize("NFKC").toLowerCase();
  let searched, found, compared;

  function filters(model, other) {
    const words = fold(inputs.search.value).split(/\s+/).filter(Boolean);
    if (words.length) searched ??= data.texts.map((text, i) => fold(`${data.ids[i]} ${text}`));
    const isAutomatic = (i) => ["auto", "wrong"].includes(model.fate(i));
    const differs = (i) => (data.truths[i] ? model.isMissed(i) !== other.isMissed(i) : model.predicted[i] !== other.predicted[i]);
    return [
      (i) => model.fate(i),
      words.length && ((i) => words.every((word) => searched[i].includes(word))),
      inputs.truth.value && ((i) => data.truths[i] === Number(inputs.truth.value)),
      inputs.said.value && ((i) => model.predicted[i] === Number(inputs.said.value)),
      inputs.wrong.checked && ((i) => (isAutomatic(i) ? model.fate(i) === "wrong" : model.isMissed(i))),
      inputs.automatic.checked && isAutomatic,
      inputs.flipped.checked && ((i) => other.fate(i) && differs(i)),
      inputs.moved.checked && ((i) => model.fate(i) !== model.fate(i, model.start)),
    ].filter(Boolean);
  }

  function listMore(count) {
    const list = one(".list");
    const next = found.slice(list.children.length, list.children.length + count);
    list.append(...next.map((i) => ticketItem(data, compared, i)));
    const listed = list.children.length;
    const cut = listed < found.length ? ` The first ${listed.toLocaleString("en")} are listed, surest mistakes first.` : "";
    one(".count").textContent = `${counted(found.length, "ticket")} at ${compared[0].now}.${cut}`;
    one("button.more").hidden = listed === found.length;
  }

  function update() {
    const [model, other] = [models[inputs.model.value], models[inputs.other.value]];
    const tests = filters(model, other);
    const rank = (i) => (model.fate(i) === "wrong" ? 0 : model.isMissed(i) ? 1 : 2);
    const passed = [...data.ids.keys()].filter((i) => tests.every((test) => test(i)));
    const ranked = passed.map((i) => [rank(i), model.confidence[i] ?? -1, i]);
    found = ranked.sort((a, b) => a[0] - b[0] || b[1] - a[1]).map((entry) => entry[2]);
    compared = [...new Set([model, other])];
    one(".verdict").textContent = data.verdicts[`${inputs.model.value},${inputs.other.value}`] ?? "";
    one(".list").replaceChildren();
    listMore(FIRST_LISTED);
  }

  function chooseModel(number) {
    inputs.model.value = number;
    if (inputs.other.value === inputs.model.value) inputs.other.value = (Number(number) + 1) % models.length;
  }

  function follow(link) {
    const { model, wrong, automatic, ...labels } = JSON.parse(link.dataset.filters);
    // The link counts tickets at the setting of the report.
    document.querySelector(`.explorer[data-model="${model}"] form`).reset();
    form.reset();
    chooseModel(model);
    inputs.wrong.checked = Boolean(wrong);
    inputs.automatic.checked = Boolean(automatic);
    for (const [name, label] of Object.entries(labels)) inputs[name].value = data.labels.indexOf(label);
  }

  form.addEventListener("input", (event) => {
    if (event.target === inputs.model) chooseModel(inputs.model.value);
    update();
  });
  form.addEventListener("reset", () => setTimeout(update));
  form.addEventListener("submit", (event) => event.preventDefault());
  one("button.more").addEventListener("click", () => listMore(MORE_LISTED));
  for (const link of document.querySelectorAll("[data-filters]")) link.addEventListener("click", () => follow(link));
  document.addEventListener("slide", ({ detail: { model: number, at, setting } }) => {
    const model = models[number];
    if (at === model.at) return;
    Object.assign(model, { at, now: at === model.start ? model.setting : setting });
    update();
  });
  addEventListener("pageshow", (event) => event.persisted || update());
  update();
}

document.querySelectorAll(".browser").forEach(startBrowser);
