const { names, pictures, photos, classifiers, galleries } = contents;
const percent = (share) => (share === null ? "–" : `${(100 * share).toFixed(1)}%`);
const HINT = "Point at a cell to read it. Choose a red one to see its photos.";

function photoTile([path, image], caption) {
  const open = () => enlarge(pictures[image], path, caption());
  const figure = tile(pictures[image], path, caption(), open);
  figure.querySelector("img")?.addEventListener("click", open);
  return figure;
}

function mistakeTile([sample, truth, guess, score]) {
  return photoTile(photos[sample], () => [
    "labelled ", bold(names[truth]), make("br"), "taken for ", bold(names[guess]), ` (${chance(score)})`,
  ]);
}

function showOnly(kind) {
  const chosen = byId(kind).selectedIndex;
  for (const element of document.querySelectorAll(`[data-${kind}]`)) {
    element.hidden = Number(element.dataset[kind]) !== chosen;
  }
  return chosen;
}

/** The photos that were mixed up between two classes, either way. */
function showPair({ mistakes, cells }, a, b) {
  const between = (truth, guess) => (truth === a && guess === b) || (truth === b && guess === a);
  const count = cells.reduce((sum, [truth, guess, n]) => sum + (between(truth, guess) ? n : 0), 0);
  const own = mistakes.filter(([, truth, guess]) => between(truth, guess));
  const hasPicture = ([sample]) => photos[sample][1] in pictures;
  const others = own.filter((mistake) => !hasPicture(mistake));
  const more = others.map(([sample, truth]) => make("li", {}, `labelled ${names[truth]}`, pathOf(photos[sample][0])));
  byId("chosen").replaceChildren(
    make("p", {}, `${counted(count, "photo")} mixed up between `, bold(names[a]), " and ", bold(names[b]), ":"),
    make("div", { className: "gallery" }, ...own.filter(hasPicture).map(mistakeTile)),
    make("details", { hidden: !more.length, open: more.length === own.length },
      make("summary", {}, `${counted(more.length, "path")} without a picture`), make("ul", {}, ...more)),
  );
  for (const row of byId("pairs").children) row.ariaCurrent = between(...row.pair);
}

function choosePair(...pair) {
  showPair(...pair);
  byId("chosen").scrollIntoView({ block: "nearest" });
}

function listPairs(classifier) {
  const rows = classifier.pairs.map(([a, b, there, back]) =>
    make("tr", { pair: [a, b], onclick: () => choosePair(classifier, a, b) },
      make("th", {}, `${names[a]} and ${names[b]}`),
      make("td", {}, number(there + back)),
      make("td", {}, button("Show")),
    ),
  );
  byId("pairs").replaceChildren(...rows);
  byId("mixed").hidden = !rows.length;
  byId("flawless").hidden = rows.length > 0;
  if (rows.length) showPair(classifier, ...rows[0].pair);
}

function drawMatrix(classifier) {
  const { cells, rows } = classifier;
  const matrix = byId("matrix");
  const add = (element, gridArea) => (matrix.appendChild(element).style.gridArea = gridArea);
  matrix.replaceChildren();
  matrix.style.setProperty("--n", names.length);
  matrix.style.setProperty("--digits", String(cells.reduce((most, cell) => Math.max(most, cell[2]), 0)).length);
  matrix.classList.toggle("whole", byId("overview").checked);
  byId("cell").textContent = HINT;
  add(make("div", { className: "field" }), "2 / 2 / -1 / -1");
  for (const [truth, guess, count] of cells) {
    const [isRight, tested] = [truth === guess, rows[truth][2]];
    const fate = isRight ? "right" : `taken for ${names[guess]}`;
    const title = `Of ${counted(tested, "photo")} labelled ${names[truth]}: ${number(count)} ${fate}`;
    const cell = make(isRight ? "div" : "button", { className: "cell", title, ariaLabel: title }, count);
    const depth = 0.12 + 0.88 * Math.sqrt(count / tested);
    cell.style.background = `rgb(${isRight ? "31 99 181" : "185 58 28"} / ${depth})`;
    cell.style.color = depth > 0.6 ? "white" : "";
    cell.onpointerenter = cell.onfocus = () => (byId("cell").textContent = title);
    if (!isRight) cell.onclick = () => choosePair(classifier, truth, guess);
    add(cell, `${truth + 2} / ${guess + 2}`);
  }
  names.forEach((title, at) => {
    add(make("div", { className: "row", title }, title), `${at + 2} / 1`);
    add(make("div", { className: "column", title }, title), `1 / ${at + 2}`);
  });
  add(make("div", { className: "corner" }), "1 / 1");
}

function listClasses({ rows }) {
  const column = [1, 0][byId("order").selectedIndex];
  const rank = (at) => (column === undefined ? at : (rows[at][column] ?? 2));
  const lines = [...names.keys()].sort((a, b) => rank(a) - rank(b)).map((at) => {
    const [precision, recall, tested] = rows[at];
    const bar = make("i");
    bar.style.width = `${100 * recall}%`;
    const cells = [number(tested), percent(precision), percent(recall)].map((text) => make("td", {}, text));
    return make("tr", {}, make("th", {}, names[at]), ...cells, make("td", { className: "bar" }, bar));
  });
  byId("classes").replaceChildren(...lines);
}

function update() {
  showOnly("baseline");
  const classifier = classifiers[showOnly("classifier")];
  byId("boldest").replaceChildren(...classifier.mistakes.slice(0, classifier.boldest).map(mistakeTile));
  for (const draw of [listPairs, drawMatrix, listClasses]) draw(classifier);
}

const fillGallery = (id, tiles) => byId(id)?.replaceChildren(...tiles);
fillGallery("suspects", galleries.suspects.map(mistakeTile));
for (const [status, examples] of Object.entries(galleries.unlabelled)) {
  const caption = (label, score) => () => (status === "unknown" ? [] : [bold(label), ` (${chance(score)})`]);
  fillGallery(status, examples.map(([photo, label, score]) => photoTile(photo, caption(label, score))));
}
fillGallery("copies", galleries.copies.map(({ samples: [first, ...rest], warning }) => {
  const figure = photoTile(photos[first], () => [bold(warning, "worse")]);
  figure.lastChild.append(...rest.map((sample) => pathOf(photos[sample][0])));
  return figure;
}));
if (classifiers.length) {
  document.addEventListener("change", update);
  addEventListener("pageshow", () => setTimeout(update)); // After Back, the menus are restored late.
  update();
}
