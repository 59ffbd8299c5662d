/** Makes a text field find a class as you type. `extra(text)` may offer one more choice. */
function chooser(input, classes, extra, choose) {
  const list = make("ul", { id: `${input.id}-choices`, role: "listbox", hidden: true, tabIndex: -1 });
  const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().trim();
  let [choices, active] = [[], -1];

  function highlight(at) {
    active = at;
    [...list.children].forEach((item, own) => (item.ariaSelected = own === at));
    list.children[at]?.scrollIntoView({ block: "nearest" });
    input.setAttribute("aria-activedescendant", list.children[at]?.id ?? "");
  }

  function show(isShown) {
    list.hidden = !isShown;
    input.ariaExpanded = isShown;
  }

  function pick(value) {
    show(false);
    choose(value);
  }

  function offer() {
    const [text, typed] = [input.value.trim(), plain(input.value)];
    const rank = (name) => (plain(name) === typed ? -1 : plain(name).indexOf(typed));
    const found = classes().filter((name) => plain(name).includes(typed)).sort((a, b) => rank(a) - rank(b));
    const isKnown = found.some((name) => name.toLowerCase() === text.toLowerCase());
    choices = [...found.map((name) => [name, name]), ...extra(isKnown ? "" : text)];
    list.replaceChildren(...choices.map(([value, title], at) =>
      make("li", { id: `${list.id}-${at}`, role: "option", onclick: () => pick(value) }, title)));
    show(choices.length > 0);
    highlight(typed ? 0 : -1);
  }

  Object.assign(input, { role: "combobox", autocomplete: "off", autocapitalize: "none", spellcheck: false });
  input.setAttribute("aria-controls", list.id);
  input.after(list);
  input.oninput = input.onfocus = input.onclick = offer;
  input.onblur = () => show(false);
  list.onmousedown = (event) => event.preventDefault(); // Or the field would lose its focus first.
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && choices.length) highlight((Math.max(active, -(step > 0)) + step + choices.length) % choices.length);
    else if (event.key === "Enter" && !event.isComposing && choices[active]) pick(choices[active][0]);
    else return;
    event.preventDefault();
    event.stopPropagation();
  };
}
