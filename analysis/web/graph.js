// Draws the network of page.py's `drawing` into the `graph` macro of parts.html.
//
// `show(look, verdicts)`: `look(i)` gives an agent's {kind, shade, text}, and a verdict is {by, agent, cut}.
// The kinds "attacker" and "suspect" stand out, "down" is hollow, "unknown" is grey, and `shade` runs from 0 to 1.

// Maps a distance to a shade, so that the few nearest and farthest do not set the scale.
function shading(distances) {
  const sorted = Float64Array.from(distances.filter((distance) => distance > 0)).sort();
  return scale([0.03, 0.97].map((part) => sorted[Math.floor(part * sorted.length)]), true, 0, 2).at;
}

function graphView({ ids, places, links, bends, caveat }, onChoice = () => {}) {
  const [element, canvas] = [byId("graph"), svg("svg", { role: "img", "aria-label": "The network" })];
  const index = new Map(ids.map((id, i) => [id, i]));
  const linkAt = new Map(links.flatMap(([i, j], k) => [[`${i} ${j}`, k], [`${j} ${i}`, k]]));
  const spans = [0, 1].map((axis) => 2 * Math.max(0.05, ...places.map((place) => place[axis] - 0.5)));
  const view = { zoom: 1, x: 0.5, y: 0.5, side: 1 };
  const fill = clamp(0.95 - 0.5 / Math.sqrt(ids.length), 0.75, 0.93); // large agents need a margin
  let [look, verdicts, chosen, points, dragged] = [null, [], null, [], 0];

  // The point a part `t` along link `k`, and the link's path.
  function curve(k, t = 0.5) {
    const [a, b] = links[k].map((i) => points[i]);
    const [dx, dy, bend] = [b.x - a.x, b.y - a.y, bends[k] ?? 0];
    const at = (along, aside) => [a.x + along * dx + aside * dy, a.y + along * dy - aside * dx];
    return { point: at(t, 2 * bend * t * (1 - t)), path: `M${a.x},${a.y}${bend ? `Q${at(0.5, bend)} ` : "L"}${b.x},${b.y}` };
  }

  function linkShapes(radius) {
    const path = (kind, numbers, style = "") => svg("path", { class: kind, style, d: numbers.map((k) => curve(k).path).join("") });
    const judged = (cut) => verdicts.filter((each) => each.cut === cut && each.link !== undefined);
    const [all, gone] = [[...links.keys()], new Set(judged(true).map((each) => each.link))];
    const cross = ({ by, link }) => marker("X", ...curve(link, links[link][0] === index.get(by) ? 0.3 : 0.7).point, Math.min(5, radius / 2));
    return [
      path("link", all.filter((k) => !gone.has(k)), `stroke-width: ${clamp((24 * view.zoom) / Math.sqrt(links.length), 0.2, 1.6)}`),
      path("link near", all.filter((k) => links[k].includes(chosen) && !gone.has(k))),
      path("link reported", judged(false).map((each) => each.link).filter((k) => !gone.has(k))),
      path("link cut", [...gone], `stroke-width: ${clamp((300 * view.zoom) / (gone.size || 1), 0.05, 1.8)}`),
      radius > 6 && svg("path", { class: "cross", d: judged(true).map(cross).join("") }),
    ];
  }

  function agentShapes(radius) {
    const inside = radius >= 9 && ids.every((id) => id.length <= radius / 4.5);
    const agents = points.map((point) => ({ ...point, ...look(point.i) }));
    const notable = (agent) => agent.kind === "attacker" || agent.kind === "suspect";
    const few = agents.filter(notable).length <= 20;
    return [...agents.filter((agent) => !notable(agent)), ...agents.filter(notable)].map((agent) => {
      const { i, x, y, kind, shade } = agent;
      const r = Math.max(radius, (notable(agent) && few) || i === chosen ? 6 : 0);
      const shape = marker({ attacker: "D", suspect: "s" }[kind], x, y, r);
      const named = radius >= 9 || i === chosen || (notable(agent) && few);
      return svg(
        "g",
        { class: `agent ${kind} ${shade > 0.55 ? "dark" : ""}`, style: `--shade: ${100 * (shade ?? 0)}%; stroke-width: ${Math.min(1.5, r / 5)}` },
        i === chosen && svg("circle", { class: "halo", cx: x, cy: y, r: 1.35 * r + 4 }),
        svg("path", { d: shape }),
        named && svg("text", { class: inside ? "inside" : "beside", x, y: inside ? y + 4 : y + 1.3 * r + 13 }, short(ids[i], 14)),
      );
    });
  }

  function draw() {
    if (!look) return;
    const [width, height] = [element.clientWidth, element.clientHeight];
    view.side = view.zoom * fill * Math.min(width / spans[0], height / spans[1]);
    points = places.map(([x, y], i) => ({
      i,
      x: Math.round(10 * (width / 2 + (x - view.x) * view.side)) / 10,
      y: Math.round(10 * (height / 2 - (y - view.y) * view.side)) / 10,
      text: () => `Agent ${short(ids[i], 40)}: ${look(i).text}`,
    }));
    const radius = clamp((0.19 * view.side) / Math.sqrt(ids.length), 1.5, 17);
    canvas.replaceChildren(svg("g", {}, linkShapes(radius), agentShapes(radius)));
    element.classList.toggle("zoomed", view.zoom > 1);
    byId("chosen").textContent = chosen === null ? `${caveat && `This shows ${caveat}. `}Choose an agent to follow it.` : story(chosen);
  }

  function story(i) {
    const cuts = verdicts.filter((each) => each.cut);
    const lists = {
      Neighbours: links.filter((link) => link.includes(i)).map(([a, b]) => ids[a === i ? b : a]),
      "It cut": cuts.filter((each) => each.by === ids[i]).map((each) => each.agent),
      "Cut by": cuts.filter((each) => each.agent === ids[i]).map((each) => each.by),
    };
    const parts = Object.entries(lists).filter(([, names]) => names.length);
    return [`Agent ${ids[i]}: ${look(i).text}.`, ...parts.map(([what, names]) => `${what}: ${some(names)}.`)].join(" ");
  }

  function choose(i) {
    chosen = i;
    draw();
    onChoice(i);
  }

  function zoom(factor) {
    view.zoom = clamp(view.zoom * factor, 1, 64);
    [view.x, view.y] = view.zoom === 1 ? [0.5, 0.5] : (places[chosen] ?? [view.x, view.y]);
    draw();
  }

  element.prepend(canvas);
  explainOnHover(element, () => points);
  new ResizeObserver(draw).observe(element);
  byId("agent-ids").append(...ids.map((id) => html("option", { value: id })));
  byId("zoom-in").onclick = () => zoom(2);
  byId("zoom-out").onclick = () => zoom(1 / 2);
  byId("find").oninput = ({ target }) => {
    choose(index.get(target.value) ?? null);
    zoom(1);
  };
  canvas.onpointerdown = (event) => {
    dragged = 0;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = ({ buttons, movementX, movementY }) => {
    if (!buttons || view.zoom === 1) return;
    dragged += Math.hypot(movementX, movementY);
    [view.x, view.y] = [clamp(view.x - movementX / view.side, 0, 1), clamp(view.y + movementY / view.side, 0, 1)];
    draw();
  };
  canvas.onpointerup = (event) => dragged < 5 && choose(nearest(points, event, element, 26)?.i ?? null);

  return {
    show(nextLook, nextVerdicts) {
      look = nextLook;
      verdicts = nextVerdicts.map((each) => ({ ...each, link: linkAt.get(`${index.get(each.by)} ${index.get(each.agent)}`) }));
      draw();
    },
  };
}
