// Users' text is only ever set as textContent.
const MOST_LISTED = 100;
const NOW = { auto: "auto", wrong: "auto, wrong", human: "person", failed: "failed" };

const percent = (hits, total) => (total ? `${((100 * hits) / total).toFixed(1)}%` : "-");
const short = (number) => String(Number(number.toPrecision(6)));
const money = (amount) => (amount && amount < 0.01 ? amount.toPrecision(2) : amount.toFixed(3));
const counted = (n) => `${n.toLocaleString("en")} ticket${n === 1 ? "" : "s"}`;

function explore(root) {
  const one = (selector) => root.querySelector(selector);
  const data = JSON.parse(one("script").textContent);
  const sliders = [...root.querySelectorAll("input")];
  const busiest = Math.max(1, ...data.edges.flat());

  function showMetrics(at, costs) {
    const shown = {
      auto_rate: percent(data.auto[at], data.n),
      human_rate: percent(data.human[at], data.n),
      auto_error: data.auto[at] && !data.auto_labelled[at] ? "unknown" : percent(data.wrong[at], data.auto_labelled[at]),
      loop_rate: percent(data.looped[at], data.n),
      total_cost: money(costs[at]),
    };
    for (const [name, text] of Object.entries(shown)) one(`[data-metric=${name}]`).textContent = text;
  }

  function showCosts(at, costs) {
    const top = Math.max(...costs) || 1;
    const [first, last] = [data.values[0], data.values.at(-1)];
    const x = (i) => 44 + (388 * (data.values[i] - first)) / (last - first || 1);
    const y = (i) => 120 - (110 * costs[i]) / top;
    one(".cost polyline").setAttribute("points", costs.map((_, i) => `${x(i)},${y(i)}`).join(" "));
    one(".cost circle").setAttribute("cx", x(at));
    one(".cost circle").setAttribute("cy", y(at));
    one(".cost .top").textContent = Number(top.toPrecision(3));
    const best = costs.indexOf(Math.min(...costs));
    one(".cheapest").textContent = data.labelled
      ? `Cheapest on these tickets, uncertified: ${data.name} ${short(data.values[best])}, at ${money(costs[best])}.`
      : `No ticket has a label, so the errors and the cheapest ${data.name} are unknown.`;
  }

  function showTraffic(at) {
    data.edges.forEach((counts, number) => {
      // Graphviz numbers edges in the order in which they were added.
      const edge = one(`.graph [id=edge${number + 1}]`);
      const label = edge.querySelector("text");
      if (!label) return;
      label.textContent = `\u00a0\u00a0${counts[at].toLocaleString("en")}`;
      edge.querySelector("path").setAttribute("stroke-width", 0.8 + (3.2 * counts[at]) / busiest);
      edge.setAttribute("opacity", counts[at] ? 1 : 0.25);
    });
  }

  function showTickets(at) {
    const fate = (ticket, i) => ticket.fates.findLast(([start]) => start <= i)[1];
    const start = `${data.name} ${short(data.values[data.start])}`;
    let listed = data.tickets.filter((ticket) => fate(ticket, at) !== fate(ticket, data.start));
    let heading = `${counted(listed.length)} moved since ${start}`;
    if (!listed.length && data.labelled) {
      listed = data.tickets.filter((ticket) => fate(ticket, at) === "wrong");
      heading = `${counted(listed.length)} automated wrongly`;
    }
    if (data.cut) heading += `, of the ${counted(data.tickets.length)} kept here`;
    if (listed.length > MOST_LISTED) heading += `; the first ${MOST_LISTED}`;
    one(".affected").textContent = heading;
    const body = one(".tickets tbody");
    body.replaceChildren();
    for (const ticket of listed.slice(0, MOST_LISTED)) {
      const row = body.insertRow();
      row.className = fate(ticket, at);
      for (const text of [ticket.text, ticket.said, NOW[row.className]]) row.insertCell().textContent = text;
    }
  }

  function update() {
    // With no labels there is no slider for errors.
    const [at, human, error = 0] = sliders.map((slider) => Number(slider.value));
    const { llm, people, errors } = data.costs;
    const costs = data.values.map((_, i) => llm[i] + human * people[i] + error * errors[i]);
    sliders.forEach((slider, i) => {
      slider.previousElementSibling.textContent = short([data.values[at], human, error][i]);
    });
    showMetrics(at, costs);
    showCosts(at, costs);
    showTraffic(at);
    showTickets(at);
  }

  root.addEventListener("input", update);
  update();
}

document.querySelectorAll(".explorer").forEach(explore);
