const LEAVE_OUT = "(leave out)";
const VIEWS = {
  next: ["Label next", "The photos that teach the model most. Select those whose proposal is right and accept them, then label the others."],
  check: ["To check", "The model is not sure of these. Within a class, the likeliest come first."],
  sure: ["Sure", "The model is sure of these, so you need not label them."],
  unknown: ["Unknown", "These are unlike any labelled photo. A group may be a new class."],
  suspects: ["Suspects", "These labels may be wrong. Accept the model's proposal, give another label, or keep yours."],
  disputed: ["Disputed", "People gave these different labels. Yours settles it."],
  labelled: ["Labelled", "People labelled these."],
  "left out": ["Left out", "These are neither learned from nor sorted. Label one to bring it back."],
  similar: ["Similar", "The first photo, and then those most like it."],
};
const FIRST_HINTS = {
  next: "Typical photos of your collection. Select some that belong together, and type a name for their class below.",
  unknown: "Your photos, in groups that look alike. Select those that belong together, and name their class below.",
};

const token = new URLSearchParams(location.search).get("token");
const address = (path, query = {}) => `${path}?${new URLSearchParams({ ...query, token })}`;
const query = { view: "next", label: "", like: "" };
const undos = [];
let state = {};
let more = null;
let loads = 0;
let queue = Promise.resolve();

async function ask(path, search, body) {
  const request = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(address(path, search), request).catch(() => {
    throw new Error("patchpool review is not running, so nothing more is saved. Start it again, and open its new address.");
  });
  if (response.status === 403) throw new Error("patchpool review has a new address. Open the one that it printed.");
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function tell(text, isBad = false) {
  Object.assign(byId("notice"), { textContent: text, className: isBad ? "worse" : "" });
}

const complain = (error) => tell(error.message, true);
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  complain(event.reason);
});

/** Decisions reach the server in the order in which they were made. */
function inTurn(work) {
  const done = queue.then(work);
  queue = done.catch(complain);
  return done;
}

// Showing photos

const canAccept = (photo) => Boolean(photo.proposal && (photo.isSuspect || !photo.label));

function caption(photo) {
  const { label, proposal, score, place, answers, isSuspect } = photo;
  const proposed = [bold(proposal), "? ", make("span", { className: place }, chance(score))];
  if (label === LEAVE_OUT) return ["left out"];
  if (isSuspect) return [`labelled ${label}`, make("br"), ...proposed];
  if (label) return [bold(`✓ ${label}`, "sure")];
  if (place === "disputed") return [bold(answers.join(" or "), "worse")];
  if (!proposal) return [];
  return place === "unknown" ? [bold("unknown", place), `, nearest ${proposal}`] : proposed;
}

function headingOf(photo) {
  if (query.view === "unknown") return `Group ${photo.group + 1}`;
  return ["check", "sure"].includes(query.view) ? photo.proposal : "";
}

const grid = new Grid(byId("photos"), {
  draw(photo) {
    const figure = tile(address(`pictures/${photo.id}`), photo.path, caption(photo), () => inspect(photo));
    figure.classList.toggle("done", Boolean(photo.isDone));
    return figure;
  },
  onSelect() {
    const { chosen } = this;
    const acceptable = chosen.filter(canAccept).length;
    byId("accept").textContent = acceptable ? `Accept ${number(acceptable)}` : "Accept";
    byId("label").placeholder = chosen.length ? `Label ${counted(chosen.length, "photo")} as…` : "Select photos to label";
    byId("accept").disabled = !acceptable;
    byId("keep").hidden = query.view !== "suspects";
    for (const id of ["label", "leave", "keep"]) byId(id).disabled = !chosen.length;
    byId("undo").disabled = !undos.length;
  },
});

async function load(start = 0) {
  const turn = ++loads;
  const page = await ask("photos", { ...query, start });
  if (turn !== loads) return;
  const hadFocus = grid.element.contains(document.activeElement);
  if (!start) grid.clear();
  const kind = (photo) => (photo.place === "unknown" ? "\uffff" : photo.proposal);
  if (query.view === "next") page.photos.sort((a, b) => (kind(a) > kind(b)) - (kind(a) < kind(b)) || b.score - a.score);
  grid.append(page.photos, headingOf);
  if (hadFocus && !start) grid.focus(0, { preventScroll: true });
  more = page.more;
  byId("more").hidden = more === null;
  const isBehind = query.view === "next" && state.fresh;
  byId("empty").hidden = grid.photos.length > 0;
  byId("empty").textContent = isBehind ? "That was all. Update the results for the next batch." : "There are no photos here.";
}

function show(changes) {
  Object.assign(query, changes);
  byId("filter").value = query.label;
  showViews();
  return load();
}

async function inspect(photo) {
  const then = (work) => () => (byId("viewer").close(), work());
  const buttons = [button("Similar photos", then(() => showSimilar(photo)))];
  if (canAccept(photo)) buttons.unshift(button("Accept", then(() => accept([photo])), "main"));
  const side = enlarge(address(`pictures/${photo.id}`, { large: 1 }), photo.path, caption(photo), ...buttons);
  const label = photo.proposal || photo.label;
  if (!label) return;
  const { photos } = await ask("photos", { view: "labelled", label });
  const others = photos.filter(({ id }) => id !== photo.id).slice(0, 6);
  const pictures = others.map(({ id, path }) => make("div", { className: "tile" }, make("img", { src: address(`pictures/${id}`), alt: path })));
  if (others.length) side.append(make("p", {}, "Photos labelled ", bold(label), ":"), make("div", { className: "gallery" }, ...pictures));
}

async function showSimilar(photo) {
  tell("Looking for similar photos…");
  await show({ view: "similar", like: photo.id, label: "" });
  tell("");
  byId("views").scrollIntoView();
}

// Deciding

async function send(choices, undo) {
  const photos = await ask("decide", {}, { choices, undo });
  grid.update(photos, !undo);
  refresh();
  return photos;
}

const decide = (photos, labelOf) => inTurn(async () => {
  if (!photos.length) return;
  const after = await send(photos.map((photo) => [photo.id, labelOf(photo), photo.answers]), false);
  undos.push(photos.flatMap((photo, at) => {
    const mine = after[at].answers.length > 1 ? [labelOf(photo)] : after[at].answers;
    return (photo.answers.length ? photo.answers : [""]).map((label) => [photo.id, label, mine]);
  }));
  grid.onSelect();
  const disputes = after.filter((photo) => photo.place === "disputed").length;
  if (disputes) tell(`Meanwhile ${counted(disputes, "photo")} got another label elsewhere. Both are kept, under Disputed.`, true);
  else tell(`Saved ${counted(photos.length, "photo")}.`);
  if (grid.photos.every((photo) => photo.isDone)) {
    await load();
    byId("views").scrollIntoView({ block: "nearest" });
  }
});

const accept = (photos) => decide(photos.filter(canAccept), (photo) => photo.proposal);

const undo = () => inTurn(async () => {
  if (!undos.length) return;
  const photos = await send(undos.at(-1), true);
  undos.pop();
  if (photos.some(({ id }) => !grid.photos.some((shown) => shown.id === id))) await load();
  grid.onSelect();
  tell(`Took back ${counted(new Set(photos.map(({ id }) => id)).size, "decision")}.`);
});

// The project's state

function showViews() {
  const { counts, hasClasses } = state;
  const focused = document.activeElement.dataset.view;
  const isShown = (view) => view === "next" || view === query.view || counts[view];
  byId("views").replaceChildren(...Object.keys(VIEWS).filter(isShown).map((view) => {
    const tab = button(view === "unknown" && !hasClasses ? "Groups" : VIEWS[view][0], () => show({ view }));
    if (view !== "similar") tab.append(make("small", {}, number(counts[view] ?? 0)));
    tab.dataset.view = view;
    tab.ariaCurrent = view === query.view;
    return tab;
  }));
  byId("views").querySelector(`[data-view="${focused}"]`)?.focus({ preventScroll: true });
  byId("hint").textContent = (!hasClasses && FIRST_HINTS[query.view]) || VIEWS[query.view][1];
}

async function refresh() {
  const now = await ask("state");
  const isNew = now.version !== state.version;
  const { project, summary, run, fresh } = (state = now);
  const isReady = Boolean(summary);
  document.title = `${project} – patchpool review`;
  byId("project").textContent = project;
  const lines = summary ?? ["There are no results to show yet. The first update describes every photo, which can take some minutes."];
  byId("summary").replaceChildren(...lines.map((line) => make("p", {}, line)));
  byId("fresh").textContent = fresh ? `${counted(fresh, "decision")} to learn from` : "";
  byId("run").disabled = run.isRunning;
  byId("sort").disabled = run.isRunning || (state.classes ?? []).length < 2;
  byId("work").hidden = byId("actions").hidden = !isReady;
  showRun(run, state.stages);
  if (!isReady) return;
  byId("folder").textContent = state.folder;
  drawCurve(state.curve);
  showViews();
  if (isNew && !grid.selected.size) await load();
}

async function follow() {
  do {
    await new Promise((wake) => setTimeout(wake, 400));
    await refresh();
  } while (state.run.isRunning);
}

async function update() {
  await inTurn(() => ask("run", {}, {}));
  byId("run").disabled = byId("sort").disabled = true;
  tell("");
  await follow();
  const problem = state.run.error ? "The update failed. The cause is at the top of the page." : state.problem;
  tell(problem ?? "The results are up to date.", Boolean(problem));
  return !problem;
}

async function sort() {
  if (!(await update())) return;
  tell("Copying the photos…");
  tell(await ask("sort", {}, {}));
}

// Buttons and keys

const classNames = () => state.classes.map(([name]) => name);
chooser(byId("label"), classNames, (text) => (text ? [[text, `New class “${text}”`]] : []), (label) => {
  byId("label").value = "";
  grid.focus(grid.cursor, { preventScroll: true });
  decide(grid.chosen, () => label);
});
chooser(byId("filter"), classNames, () => [["", "All classes"]], (label) => {
  byId("filter").blur();
  show({ label });
});
byId("filter").addEventListener("blur", () => (byId("filter").value = query.label));
byId("filter").addEventListener("focus", () => byId("filter").select());

const CLICKS = {
  run: update,
  sort,
  undo,
  all: () => grid.toggleAll(),
  accept: () => accept(grid.chosen),
  keep: () => decide(grid.chosen.filter((photo) => photo.label), (photo) => photo.label),
  leave: () => decide(grid.chosen, () => LEAVE_OUT),
  more: () => more !== null && load(more),
};
for (const [id, work] of Object.entries(CLICKS)) byId(id).onclick = () => work();

/** With nothing selected, a key acts on the photo that has the focus. */
const onChosen = (work) => () => {
  if (!grid.selected.size && grid.element.contains(document.activeElement)) grid.toggle();
  work();
};
const KEYS = {
  a: () => (grid.focus(grid.cursor, { preventScroll: true }), grid.toggleAll()),
  " ": () => grid.toggle(),
  enter: onChosen(CLICKS.accept),
  k: onChosen(CLICKS.keep),
  x: onChosen(CLICKS.leave),
  l: onChosen(() => byId("label").focus()),
  f: () => byId("filter").focus(),
  e: () => grid.current && inspect(grid.current),
  s: () => grid.current && showSimilar(grid.current),
  escape: () => grid.set([...grid.selected], false),
  m: CLICKS.more,
  r: () => byId("run").click(),
  u: undo,
};

document.addEventListener("keydown", (event) => {
  const [key, hasCommand] = [event.key.toLowerCase(), event.ctrlKey || event.metaKey];
  if (byId("viewer")?.open || event.altKey) return;
  if (event.target.matches("input")) return key === "escape" && grid.focus();
  if (event.target.matches("button, summary") && (key === " " || key === "enter")) return;
  const move = key.startsWith("arrow") && (() => grid.move(event.key, event.shiftKey));
  const work = hasCommand ? { a: KEYS.a, z: undo }[key] : move || KEYS[key];
  if (!work) return;
  event.preventDefault();
  if (move || !event.repeat) work(); // A held key must not accept photos that nobody has seen.
});

addEventListener("focus", refresh);
refresh().then(() => state.run.isRunning && follow());
