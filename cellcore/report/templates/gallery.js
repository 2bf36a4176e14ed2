// Small pictures above the table.
const PICTURES_AT_ONCE = 8;

class Gallery {
  #node = $("#gallery");
  #cases = [];
  #queue = Promise.resolve(); // one at a time, since a picture may be of twenty megapixels
  #onOpen;

  constructor({ onOpen }) {
    this.#onOpen = onOpen;
    $("#more-pictures").onclick = () => this.#drawMore(3 * PICTURES_AT_ONCE);
  }

  // The pictures of `first`, then on request those of the rest.
  show(listed, first = []) {
    this.#cases = [...new Set([...first, ...listed])].filter((item) => item.picture);
    this.#node.replaceChildren();
    $("#missing").hidden = true;
    this.#drawMore(first.length || PICTURES_AT_ONCE);
    const pictured = this.#cases.length;
    $("#pictured").textContent = [
      "Click a picture or a row to look closely.",
      pictured < listed.filter((item) => item.flag !== "failed").length && `Only ${pictured.toLocaleString("en")} of these images have one.`,
      this.#cases.some((item) => !embedded.has(item.picture))
        && `The page itself holds ${counted(data.embedded.length, "picture")}; the others are in the folder “${data.folder}” beside it.`,
    ].filter(Boolean).join(" ");
    $("#under-gallery").hidden = !pictured;
  }

  #drawMore(number) {
    const drawn = this.#node.children.length;
    for (const item of this.#cases.slice(drawn, drawn + number)) {
      const canvas = make("canvas", {});
      const button = this.#node.appendChild(
        make("button", { className: `thumbnail ${item.flag}`, title: item.name, onclick: () => this.#onOpen(item) }, canvas,
          make("span", { className: "title" }, make("span", {}, item.name), make("b", {}, item.headline)),
          make("span", { className: "note" }, item.note)));
      this.#queue = this.#queue.then(() => button.isConnected && this.#draw(item, canvas)).catch((error) => {
        button.hidden = true;
        Object.assign($("#missing"), { hidden: false, textContent: error.message });
      });
    }
    $("#more-pictures").hidden = this.#node.children.length === this.#cases.length;
  }

  async #draw(item, canvas) {
    const picture = await loadPicture(item), [view] = picture.views;
    const pen = freshPen(canvas), camera = fitted([0, 0, picture.width, picture.height], canvas);
    drawPixels(pen, view, camera);
    drawMarks(pen, picture, layersOf(picture, view), camera, { withCells: false, withNames: false });
  }
}
