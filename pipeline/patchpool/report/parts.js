// What the report and the review page share. Names reach a page only as text, never as markup.
const byId = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const chance = (share) => (share > 0.99 ? ">99%" : `${Math.round(100 * share)}%`);

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const bold = (text, className = "") => make("b", { className }, text);
const button = (text, onclick, className = "") => make("button", { onclick, className }, text);
const pathOf = (path) => make("span", { className: "path" }, path);

/** A photo with its caption and path. One that has no picture shows only those. */
function tile(src, path, caption, onEnlarge) {
  const figure = make("figure", { className: "tile" });
  if (src) {
    figure.append(make("img", { loading: src.startsWith("data:") ? "eager" : "lazy", draggable: false, alt: path, src }));
    figure.append(make("button", { className: "enlarge", ariaLabel: "Enlarge", title: "Enlarge", onclick: onEnlarge }));
  }
  figure.append(make("figcaption", {}, make("span", {}, ...caption), pathOf(path)));
  return figure;
}

/** Shows a photo over the page. Returns the column beside it, for more to go into. */
function enlarge(src, path, caption, ...buttons) {
  byId("viewer")?.remove();
  const frame = make("div", { className: "frame" }, make("img", { src, alt: path }));
  const zoom = button("Actual size", () => {
    zoom.textContent = frame.classList.toggle("whole") ? "Fit" : "Actual size";
  });
  const close = button("Close", () => viewer.close());
  const row = make("div", { className: "buttons" }, ...buttons, zoom, close);
  const side = make("aside", {}, ...caption, pathOf(path), row);
  const viewer = make("dialog", { id: "viewer", ariaLabel: path }, make("div", {}, frame, side));
  viewer.onclick = (event) => event.target === viewer && viewer.close();
  document.body.append(viewer);
  viewer.showModal();
  close.focus({ preventScroll: true });
  return side;
}
