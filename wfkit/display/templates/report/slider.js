// The sliders: every figure is in the page already, so moving one only picks and adds.
const short = (number) => String(Number(number.toPrecision(6)));
const money = (amount) => (amount && amount < 0.01 ? amount.toPrecision(2) : amount.toFixed(3));

function startSliders(root) {
  const one = (selector) => root.querySelector(selector);
  const data = JSON.parse(one("script").textContent);
  const form = one("form");
  const busiest = Math.max(1, ...data.edges.flat());
  const x = (position) => (100 * position) / (data.texts.length - 1 || 1);

  function drawCurve(metric, values, at, format, limit) {
    const plot = one(`[data-curve=${metric}]`);
    const top = Math.max(...values, 1.2 * (limit ?? 0)) || 1;
    const y = (value) => 100 - (100 * value) / top;
    const draw = (part, path) => plot.querySelector(part).setAttribute("d", path);
    const points = data.values.flatMap((_, i) => (values[i] === null ? [] : `${x(i)} ${y(values[i])}`));
    draw(".line", points.length ? `M${points.join("L")}` : "");
    draw(".now", values[at] === null ? "" : `M${x(at)} ${y(values[at])}h0`);
    draw(".advised", data.advised === null ? "" : `M${x(data.advised)} 0V100`);
    draw(".limit", limit ? `M0 ${y(limit)}H100` : "");
    const note = limit ? ` (dashed: your limit, ${format(limit)})` : "";
    plot.querySelector(".top").textContent = format(top) + note;
  }

  function showFigures(at, costs) {
    const percent = (share) => `${Number((100 * share).toPrecision(2))}%`;
    for (const [metric, texts] of Object.entries(data.figures)) {
      one(`[data-metric=${metric}]`).textContent = texts[at];
    }
    one("[data-metric=total_cost]").textContent = money(costs[at]);
    drawCurve("auto_rate", data.curves.auto_rate, at, percent);
    drawCurve("auto_error", data.curves.auto_error, at, percent, data.limit);
    drawCurve("total_cost", costs, at, money);
    const best = costs.indexOf(Math.min(...costs));
    one(".cheapest").textContent = data.labelled
      ? `The cheapest ${data.name} on these tickets is ${data.texts[best]}, at ${money(costs[best])}.`
      : `No ticket has a label, so the errors and the cheapest ${data.name} are unknown.`;
  }

  function showTraffic(at) {
    data.edges.forEach((counts, number) => {
      const edge = one(`.graph [id=edge${number + 1}]`);
      const label = edge.querySelector("text");
      if (!label) return;
      label.textContent = `\u00a0\u00a0${counts[at].toLocaleString("en")}`;
      edge.querySelector("path").setAttribute("stroke-width", 0.8 + (3.2 * counts[at]) / busiest);
      edge.setAttribute("opacity", counts[at] ? 1 : 0.25);
    });
  }

  function update() {
    // With no labels there is no slider for errors.
    const [position, ...costSliders] = form.querySelectorAll("input");
    const [at, human, error = 0] = [position, ...costSliders].map((input) => Number(input.value));
    const { llm, people, errors } = data.costs;
    showFigures(at, llm.map((cost, i) => cost + human * people[i] + error * errors[i]));
    showTraffic(at);
    const value = data.texts[at] + (at === data.advised ? `, ${data.mark}` : "");
    position.setAttribute("aria-valuetext", `${value}: ${data.figures.auto_rate[at]} automated`);
    one("[data-value=threshold]").textContent = data.texts[at];
    for (const input of costSliders) one(`[data-value=${input.name}]`).textContent = short(Number(input.value));
    const detail = { model: Number(root.dataset.model), at, setting: `${data.name} ${data.texts[at]}` };
    document.dispatchEvent(new CustomEvent("slide", { detail }));
  }

  form.addEventListener("input", update);
  form.addEventListener("reset", () => setTimeout(update));
  addEventListener("pageshow", update);
  update();
}

document.querySelectorAll(".explorer").forEach(startSliders);
