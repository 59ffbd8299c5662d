/** The photos on show, which of them are selected, and which has the keyboard's focus. */
class Grid {
  constructor(element, { draw, onSelect }) {
    Object.assign(this, { element, draw, onSelect });
    this.clear();
  }

  clear() {
    Object.assign(this, { photos: [], tiles: [], selected: new Set(), cursor: 0, anchor: 0, heading: null });
    this.element.replaceChildren();
    this.onSelect();
  }

  /** `headingOf(photo)` names its group. A new name starts a new row. */
  append(photos, headingOf) {
    for (const photo of photos) {
      const at = this.photos.push(photo) - 1;
      const title = headingOf(photo);
      if (title && title !== this.heading?.title) {
        const members = [];
        const select = button("Select these", () => this.toggleAll(members));
        this.heading = { title, members };
        select.tabIndex = -1;
        this.element.append(make("div", { className: "heading", role: "presentation" }, bold(title), select));
      }
      this.heading?.members.push(at);
      this.element.append((this.tiles[at] = this.tileAt(at)));
    }
  }

  tileAt(at) {
    const figure = Object.assign(this.draw(this.photos[at]), { role: "option", ariaSelected: this.selected.has(at) });
    figure.tabIndex = at === this.cursor ? 0 : -1;
    figure.querySelector(".enlarge").tabIndex = -1;
    figure.onclick = (event) => {
      if (event.target.closest("button")) return;
      this.focus(at);
      if (event.shiftKey) this.extend();
      else this.toggle();
    };
    return figure;
  }

  /** Draws photos anew where they stand, so that nothing moves under the pointer. */
  update(photos, isDone) {
    const byName = new Map(photos.map((photo) => [photo.id, photo]));
    this.photos.forEach(({ id }, at) => {
      if (!byName.has(id)) return;
      const hadFocus = this.tiles[at] === document.activeElement;
      this.photos[at] = { ...byName.get(id), isDone };
      this.selected.delete(at);
      const figure = this.tileAt(at);
      this.tiles[at].replaceWith(figure);
      this.tiles[at] = figure;
      if (hadFocus) figure.focus({ preventScroll: true });
    });
    this.onSelect();
  }

  get chosen() {
    return [...this.selected].map((at) => this.photos[at]);
  }

  get current() {
    return this.photos[this.cursor];
  }

  set(places, isSelected) {
    for (const at of places) {
      this.selected[isSelected ? "add" : "delete"](at);
      this.tiles[at].ariaSelected = isSelected;
    }
    this.onSelect();
  }

  toggle() {
    this.anchor = this.cursor;
    if (this.current) this.set([this.cursor], !this.selected.has(this.cursor));
  }

  extend() {
    const [first, last] = [this.anchor, this.cursor].sort((a, b) => a - b);
    this.set([...this.photos.keys()].slice(first, last + 1), true);
  }

  /** Selects those of `places` that are not done, or if they are selected already, none. */
  toggleAll(places = [...this.photos.keys()]) {
    const open = places.filter((at) => !this.photos[at].isDone);
    this.set(open, !open.every((at) => this.selected.has(at)));
  }

  focus(at = this.cursor, options = {}) {
    if (!this.tiles[at]) return;
    this.tiles[this.cursor].tabIndex = -1;
    this.cursor = at;
    this.tiles[at].tabIndex = 0;
    this.tiles[at].focus(options);
  }

  move(key, extends_) {
    if (!this.current) return;
    if (this.element.contains(document.activeElement)) this.focus(this.neighbour(key));
    else this.focus();
    if (extends_) this.extend();
    else this.anchor = this.cursor;
  }

  neighbour(key) {
    const step = key === "ArrowLeft" || key === "ArrowUp" ? -1 : 1;
    if (key === "ArrowLeft" || key === "ArrowRight") return this.cursor + step;
    const { offsetTop, offsetLeft } = this.tiles[this.cursor];
    let at = this.cursor;
    while (this.tiles[at]?.offsetTop === offsetTop) at += step;
    const row = this.tiles.filter((other) => other.offsetTop === this.tiles[at]?.offsetTop);
    return this.tiles.indexOf(row.findLast((other) => other.offsetLeft <= offsetLeft));
  }
}
