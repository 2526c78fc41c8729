// Lists the Cases of evidence.py in the `evidence` macro of parts.html, grouped by the accused.

const STRENGTHS = {
  signed: ["proof verified", "The signatures and the arithmetic were checked again."],
  unsigned: ["proof checked", "The arithmetic was checked again. These steps carry no real signatures, as in any simulation."],
  suspicion: ["suspicion", "These are the accuser's own scores. They prove nothing."],
  unchecked: ["not checked", "There are no steps to check, as in a batch run, or they were taken under other settings."],
  refuted: ["false proof", "The steps that came with this claim are forged, or break no rule. That speaks against the accuser."],
};
const PAGE = 20;

const badge = (strength) => html("span", { class: `badge ${strength}` }, STRENGTHS[strength][0]);
const strongest = (cases) => Object.keys(STRENGTHS).find((strength) => cases.some((each) => each.evidence.strength === strength));
const accusers = (cases) => [...new Set(cases.map((each) => each.by))];

function deeds(cases, most) {
  const [cuts, alerts] = [true, false].map((cut) => accusers(cases.filter((each) => each.cut === cut)));
  return [cuts.length && `cut by ${some(cuts, most)}`, alerts.length && `reported by ${some(alerts, most)}`].filter(Boolean).join("; ");
}

// Cases that rest on the same evidence.
function exhibit(cases) {
  const { strength, reason, arithmetic, steps } = cases[0].evidence;
  const fields = Object.keys(steps[0] ?? {}).slice(1);
  const who = [...Map.groupBy(cases, (each) => each.when)].map(([when, then]) => `${deeds(then, Infinity)} ${when}`);
  return html(
    "div",
    { class: "exhibit" },
    html("p", {}, badge(strength), " ", `${reason}.`),
    arithmetic && html("p", { class: "arithmetic" }, arithmetic),
    steps.length > 0 && table(["", ...steps.map((step) => `step ${step.step}`)], fields.map((name) => [name, ...steps.map((step) => step[name])])),
    html("p", { class: "aside" }, `It was ${who.join("; ")}. ${STRENGTHS[strength][1]} `, cases[0].file && html("a", { href: cases[0].file, download: "" }, "Download the proof")),
  );
}

function evidenceView() {
  const opened = new Map();
  let [all, shown, fingerprint] = [[], PAGE, null];

  function accusedCard([agent, cases], rank) {
    const strength = strongest(cases);
    const standing = strength === "refuted"
      ? html("span", { class: "aside" }, `Falsely accused by ${some(accusers(cases))}`)
      : [badge(strength), html("span", { class: "aside" }, deeds(cases))];
    const heading = html("summary", {}, html("b", {}, `Agent ${agent}`), standing);
    const exhibits = [...Map.groupBy(cases, (each) => JSON.stringify(each.evidence)).values()].map(exhibit);
    const details = html("details", { class: "card" }, heading, exhibits);
    details.open = opened.get(agent) ?? rank === 0;
    heading.onclick = () => void opened.set(agent, !details.open);
    return details;
  }

  function draw() {
    const wanted = byId("case-filter").value;
    const matching = all.filter((each) => !wanted || each.agent === wanted || each.by === wanted);
    const groups = [...Map.groupBy(matching, (each) => each.agent)];
    const more = html("button", {}, `Show more of ${count(groups.length, "agent")}`);
    more.onclick = () => ((shown += 5 * PAGE), draw());
    const none = html("p", { class: "card" }, all.length ? "No cut or alert involves an agent of that name." : "Nobody was cut or reported.");
    byId("cases").replaceChildren(html("div", {}, groups.slice(0, shown).map(accusedCard), groups.length > shown && more, !groups.length && none));
    byId("case-filter").hidden = !wanted && groups.length < 4;
  }

  byId("case-filter").oninput = draw;
  return {
    show(cases) {
      // Redrawing for nothing would drop the reader's selection.
      if (fingerprint === (fingerprint = JSON.stringify(cases))) return;
      all = cases;
      draw();
    },
  };
}
