const DOING = [
  [/^(sample|downloads|photos|dataset)/, "Reading the photos"],
  [/^(labels|split)/, "Reading your labels"],
  [/^(sift|activations)/, "Describing new photos"],
  [/^(words|maps|report)/, "Writing the report"],
  [/./, "Learning, and answering for the other photos"],
];

function showRun({ isRunning, stages, log, error }, total) {
  const bar = byId("progress").querySelector("progress");
  const doing = DOING.find(([pattern]) => pattern.test(stages.at(-1) ?? "photos"))[1];
  const [, wait] = log.match(/expect about (\S+) more[^\n]*(?![^]*Running stage)/) ?? [];
  Object.assign(bar, { max: total + 1, value: stages.length, hidden: !isRunning });
  byId("progress").hidden = !isRunning && !error;
  byId("doing").textContent = isRunning ? `${doing}${wait ? `, which takes about ${wait}` : ""}…` : "The update failed. Your labels are saved.";
  Object.assign(byId("failure"), { hidden: !error, textContent: error });
  byId("log").textContent = log;
}

/** Each point is a number of labels, the accuracy, and the ends of its interval. */
function drawCurve(points) {
  byId("curve").hidden = !points.length;
  byId("curve").classList.toggle("grown", points.length > 1);
  if (!points.length) return;
  const svg = byId("curve").querySelector("svg");
  const add = (tag, attributes, text = "") => {
    const element = svg.appendChild(document.createElementNS(svg.namespaceURI, tag));
    for (const pair of Object.entries(attributes)) element.setAttribute(...pair);
    element.textContent = text;
  };
  const floor = Math.min(0.9, Math.floor(10 * Math.min(...points.map((point) => point[2]))) / 10);
  const x = (labels) => 40 + (205 * labels) / points.at(-1)[0];
  const y = (share) => 6 + (86 * (1 - share)) / (1 - floor);
  svg.replaceChildren();
  svg.ariaLabel = points.map(([labels, share]) => `${Math.round(100 * share)}% with ${labels} labels`).join(", ");
  for (const share of [floor, (floor + 1) / 2, 1]) {
    add("line", { class: "rule", x1: 40, x2: 255, y1: y(share), y2: y(share) });
    add("text", { x: 34, y: y(share) + 4, "text-anchor": "end" }, `${Math.round(100 * share)}%`);
  }
  add("polyline", { points: points.map(([labels, share]) => [x(labels), y(share)]).join(" ") });
  let named = Infinity;
  for (const [labels, share, low, high] of points.toReversed()) {
    add("line", { class: "range", x1: x(labels), x2: x(labels), y1: y(low), y2: y(high) });
    add("circle", { cx: x(labels), cy: y(share), r: 3 });
    if (named - x(labels) > 28) add("text", { x: (named = x(labels)), y: 108, "text-anchor": "middle" }, number(labels));
  }
}
