// The time slider of a run. It stops at each snapshot of the states, and at each cut, alert and readmission.

const PLAY_MS = 9000;

// The verdicts that hold at a tick. An alert does not undo a cut.
function verdictsAt(events, tick) {
  const standing = new Map();
  for (const { by, agent, kind } of events.filter((event) => event.tick <= tick)) {
    const link = JSON.stringify([by, agent]);
    if (kind === "readmit") standing.delete(link);
    else if (!standing.get(link)?.cut) standing.set(link, { by, agent, cut: kind === "cut" });
  }
  return [...standing.values()];
}

function timelineView({ drawing, reference, honest, ticks, distances, events }, onTick, onChoice) {
  const [slider, play] = [byId("time"), byId("play")];
  const stops = [...new Set([0, ...ticks, ...events.map((event) => event.tick)])].sort((a, b) => a - b);
  const shade = shading(distances.flatMap((row) => row.filter((_, i) => honest[i])));
  const followed = (i) => ({ label: `agent ${drawing.ids[i]}`, x: ticks, y: distances.map((row) => row[i]), colour: 6, dash: 3 });
  const graph = graphView(drawing, (i) => onChoice(i === null ? [] : [followed(i)]));
  let timer = null;

  function look(i, row) {
    const role = honest[i] ? "honest" : "attacker";
    if (!row) return { kind: role, text: role };
    if (row[i] === null) return { kind: honest[i] ? "down" : role, text: `${role}, down` };
    return { kind: role, shade: shade(row[i]), text: `${role}, ${number(row[i])} from ${reference}` };
  }

  function update() {
    const tick = stops[slider.value];
    const row = distances[ticks.findLastIndex((each) => each <= tick)];
    byId("tick").value = slider.ariaValueText = `tick ${number(tick)}`;
    graph.show((i) => look(i, row), verdictsAt(events, tick));
    onTick(tick);
  }

  function pause() {
    timer = clearInterval(timer);
    play.textContent = "Play";
  }

  function advance() {
    slider.stepUp(Math.ceil(stops.length / 200));
    update();
    if (slider.value === slider.max) pause();
  }

  play.onclick = () => {
    if (timer) return pause();
    if (slider.value === slider.max) slider.value = 0;
    timer = setInterval(advance, PLAY_MS / clamp(stops.length, 20, 200));
    play.textContent = "Pause";
    update();
  };
  slider.oninput = () => (pause(), update());
  slider.value = slider.max = stops.length - 1;
  update();
}
