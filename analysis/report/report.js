// Fills in report.html.

function panelView(section, pages) {
  const [holder, menu] = [section.querySelector(".charts"), section.querySelector("select")];
  const cards = Array.from({ length: Math.max(...pages.map((page) => page.length)) }, () => html("div", { class: "card" }));
  const views = cards.map(chartView);
  holder.append(...cards);
  holder.classList.toggle("narrow", cards.length > 4);
  holder.classList.toggle("tall", pages[0].some((chart) => chart.categories.length));

  function turn(page) {
    cards.forEach((card, k) => (card.hidden = k >= page.length));
    page.forEach((chart, k) => views[k].show(chart));
  }

  menu?.addEventListener("change", () => turn(pages[menu.selectedIndex]));
  turn(pages[0]);
  return views;
}

const panels = {};
for (const section of document.querySelectorAll("[data-panel]")) {
  const [name, picture] = [section.dataset.panel, section.querySelector("img")];
  if (data.panels[name]) panels[name] = panelView(section, data.panels[name]);
  if (picture) picture.srcset = `${section.querySelector("a").href} 1.4x`; // the file holds each picture once
}

if (data.timeline) {
  const distance = data.panels.overview[0].at(-1);
  timelineView(
    data.timeline,
    (tick) => [...panels.overview, ...(panels.states ?? [])].forEach((view) => view.point(tick)),
    (followed) => panels.overview.at(-1).show({ ...distance, series: [...distance.series, ...followed] }),
  );
}
if (data.cases) evidenceView().show(data.cases);
document.querySelectorAll(".sortable").forEach(sortable);
