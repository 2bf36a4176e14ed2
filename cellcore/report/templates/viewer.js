// The dialog that shows one image with its rows. Channel, brightness and hidden marks stay from one to the next.
const CELL_OUTLINES = Symbol("cell outlines"), ALL_MARKS = Symbol("all marks"), OWN_CHANNEL = Symbol("own channel");
const LEVELS_TO_WHITE = 5;

class Viewer {
  #stage = new Stage();
  #dialog = $("#viewer");
  #hidden = new Set();
  #channel = null; // a marker's name
  #case = null;
  #picture = null;

  constructor({ onStep, onClose }) {
    const stage = this.#stage;
    $("#previous").onclick = () => onStep(-1);
    $("#next").onclick = () => onStep(1);
    $("#close").onclick = () => this.#dialog.close();
    this.#dialog.onclose = () => this.#case && !this.#dialog.open && onClose();
    $("#zoom-in").onclick = () => stage.zoomBy(1.5);
    $("#zoom-out").onclick = () => stage.zoomBy(1 / 1.5);
    $("#detail").onclick = () => stage.fit(this.#picture.detail);
    $("#brightness").oninput = $("#contrast").oninput = () => this.#adjust();
    $("#fit").onclick = () => {
      $("#brightness").value = $("#contrast").value = 0;
      this.#adjust();
      stage.fit();
    };
    // On the document, since a button that is disabled or redrawn takes the focus out of the dialog.
    document.addEventListener("keydown", (event) => {
      if (!this.#dialog.open || event.ctrlKey || event.metaKey || event.altKey) return;
      const direction = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
      if (direction && event.target.matches("[type=range], [type=radio]")) return;
      const move = direction && (([x, y]) => (event.shiftKey || y ? stage.panBy(-80 * x, -80 * y) : onStep(x)));
      const action = move ?? {
        "+": () => stage.zoomBy(1.5), "=": () => stage.zoomBy(1.5), "-": () => stage.zoomBy(1 / 1.5), 0: () => stage.fit(),
        o: () => this.#toggle(ALL_MARKS), c: () => this.#nextChannel(),
      }[event.key.toLowerCase()];
      if (!action) return;
      event.preventDefault();
      action(direction);
    });
  }

  // `position` counts from 0 among `total` images.
  async open(item, position, total) {
    $("#position").textContent = `${(position + 1).toLocaleString("en")} of ${total.toLocaleString("en")}`;
    $("#previous").disabled = position <= 0;
    $("#next").disabled = position >= total - 1;
    if (!this.#dialog.open) this.#dialog.showModal();
    if (item === this.#case) return;
    this.#case = item;
    this.#dialog.className = item.flag;
    $("#name").textContent = item.name;
    $("#note").textContent = item.note;
    $("#values").replaceChildren(valuesOf(item));
    this.#dialog.ariaBusy = true;
    const [picture, fault] = await loadPicture(item).then((loaded) => [loaded, ""], (error) => [null, error.message]);
    if (item !== this.#case) return; // the reader has moved on
    this.#picture = picture;
    this.#dialog.ariaBusy = false;
    Object.assign($("#absent"), { hidden: !fault, textContent: fault });
    $("#controls").hidden = !picture;
    this.#update();
  }

  close() {
    this.#case = this.#picture = null;
    this.#stage.show(null);
    this.#dialog.close();
  }

  #view() {
    const { views } = this.#picture;
    return views.find((view) => view.intensities && view.name === this.#channel) ?? views[0];
  }

  // A stain's calls may be easier to judge on the image that was counted, as with brown nuclei among blue.
  #backdrop() {
    return this.#hidden.has(OWN_CHANNEL) ? this.#picture.views[0] : this.#view();
  }

  #setView(view) {
    this.#channel = view.intensities && view.name;
    this.#update();
  }

  #nextChannel() {
    const views = this.#picture?.views;
    if (views) this.#setView(views[(views.indexOf(this.#view()) + 1) % views.length]);
  }

  #toggle(key) {
    if (!this.#hidden.delete(key)) this.#hidden.add(key);
    this.#update();
  }

  #adjust() {
    const gain = this.#picture ? markerGain(this.#backdrop()) : 1;
    $("#pixels").style.filter = `brightness(${gain * 2 ** $("#brightness").value}) contrast(${2 ** $("#contrast").value})`;
  }

  #update() {
    const picture = this.#picture, hidden = this.#hidden;
    if (!picture) return this.#stage.show(null);
    const view = this.#view(), backdrop = this.#backdrop(), layers = layersOf(picture, view);
    const shown = hidden.has(ALL_MARKS) ? [] : layers.filter((layer) => !hidden.has(layer.name));
    this.#adjust();
    this.#stage.show({ picture, view: backdrop, layers: shown, withCells: !hidden.has(CELL_OUTLINES) });

    const focused = $$("#controls input").indexOf(document.activeElement);
    const choice = (input, ...words) => make("label", {}, make("input", input), ...words);
    const box = (key, ...words) => choice({ type: "checkbox", checked: !hidden.has(key), onchange: () => this.#toggle(key) }, ...words);
    $("#views").hidden = picture.views.length < 2;
    $("#views div").replaceChildren(...picture.views.map((one) =>
      choice({ type: "radio", name: "view", checked: one === view, onchange: () => this.#setView(one) }, one.name)),
    view.intensities ? box(OWN_CHANNEL, "calls on their own channel") : "");
    $("#layers").hidden = !layers.length;
    $("#layers div").replaceChildren(
      box(ALL_MARKS, "all marks"),
      ...layers.map(({ name, colour, points, outlines, truth }) => box(name,
        make("span", { className: "key", style: `background: ${colour}` }), name,
        make("span", { className: "quiet" }, picture.detail ? "" : rounded(points.length + outlines.length + truth.length)))),
      ...(picture.cells ? [box(CELL_OUTLINES, "outlines of cells")] : []));
    $$("#controls input")[focused]?.focus();

    const level = view.intensities && levels.get(view.name);
    $("#detail").hidden = !picture.detail;
    $("#caption").textContent = [
      typeof level === "number" && `A cell is positive from ${rounded(level)} above its background. Point at one to read its intensity.`,
      picture.detail && "This image is too large to show whole at full detail. The part in the white frame has it.",
      picture.caption,
      backdrop.limits && `As it opens, black is ${rounded(backdrop.limits[0])} and white is ${rounded(whiteOf(backdrop))}.`,
    ].filter(Boolean).join(" ");
  }
}

// Each picture has its own contrast. A marker's is set anew by the run's level, so that cells near the level
// can be seen, and a field of negative cells does not look bright.
function markerGain({ name, intensities, limits, median }) {
  const level = intensities && limits && levels.get(name);
  if (!(level > 0) || limits[1] <= limits[0]) return 1;
  const white = 2 * median / 255 + LEVELS_TO_WHITE * level / (limits[1] - limits[0]);
  return clamp(1 / white, 1 / 4, 6);
}

const whiteOf = (view) => view.limits[0] + (view.limits[1] - view.limits[0]) / markerGain(view);

// The image's rows on their side, without its name, status and note. A value that they share is given once.
function valuesOf(item) {
  const lines = data.columns.map((column, at) => {
    const values = item.rows.map((row) => row.values[at] ?? "");
    if (["file", "status", "note"].includes(column) || values.every(isEmpty)) return "";
    const cells = new Set(values).size > 1 ? values.map((value) => make("td", {}, value)) : [make("td", { colSpan: values.length }, values[0])];
    return make("tr", {}, make("th", { scope: "row", title: data.meanings[at] }, column), ...cells);
  });
  return make("table", {}, ...lines);
}
