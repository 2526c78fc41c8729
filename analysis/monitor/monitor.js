// Keeps monitor.html up to date with view.py's state.

const [REFRESH_MS, PATIENCE_MS] = [1000, 10000];
const UNANSWERED = "The monitor does not answer.";
const [graph, evidence] = [graphView(data.drawing), evidenceView()];
const charts = [...byId("charts").children].map(chartView);
let [last, lastTime, shownModel] = [null, 0, null];

function announce([headline, ...sentences], tone) {
  byId("verdict").className = `card verdict ${tone}`;
  if (byId("headline").textContent !== headline) byId("headline").textContent = headline;
  byId("sentences").replaceChildren(...sentences.map((sentence) => html("p", {}, sentence)));
}

function show(state) {
  announce(state.verdict, state.tone);
  const tiles = Object.entries(state.tiles).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)));
  byId("tiles").replaceChildren(...tiles);
  byId("model").hidden = !state.model;
  // Redrawing for nothing would drop the reader's selection.
  if (state.model && shownModel !== (shownModel = JSON.stringify(state.model))) {
    const { title, about, rows } = state.model;
    byId("model").replaceChildren(html("h3", {}, title), html("p", { class: "aside" }, about), table(["parameter", "estimate"], rows));
  }
  const shade = shading(state.charts[0].series.flatMap((each) => each.y));
  const agents = data.shown.map((index) => state.agents[index]);
  const believed = state.cases.filter((each) => each.cut || each.evidence.strength !== "refuted");
  graph.show((i) => ({ ...agents[i], shade: shade(agents[i].distance) }), believed);
  state.charts.forEach((chart, k) => charts[k].show(chart));
  evidence.show(state.cases);
}

// The last state, with nothing in it that claims to be current.
function outdated() {
  const age = `What follows is ${Math.round((Date.now() - lastTime) / 1000).toLocaleString("en")} s old.`;
  const tiles = { ...last.tiles, "agents up": "unknown", ...("model" in last.tiles && { model: "unknown" }) };
  const agents = last.agents.map(({ kind }) => ({ kind: kind === "attacker" ? kind : "unknown", text: "unknown" }));
  const charts = last.charts.map((chart) => ({ ...chart, x_label: "minutes from the monitor's last answer" }));
  return { ...last, verdict: [UNANSWERED, age, "The network does not depend on the monitor."], tone: "bad", tiles, agents, charts };
}

async function refresh() {
  const state = await fetch("state.json", { signal: AbortSignal.timeout(PATIENCE_MS) })
    .then((answer) => answer.json())
    .catch(() => null);
  if (state && state.edition !== data.edition) return location.reload();
  setTimeout(refresh, REFRESH_MS);
  if (state) [last, lastTime] = [state, Date.now()];
  if (last) show(state ?? outdated());
  else announce([UNANSWERED], "bad");
}

refresh();
