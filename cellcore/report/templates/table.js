// The table. It draws rows only as they scroll into sight, which keeps a page of many thousands quick.
const FLAGS = { failed: "Failed", wrong: "Wrong", doubtful: "To check by eye" };
const ROWS_AT_ONCE = 100;

// `sort` is {column, sign}. Without it, flagged rows come first.
function sortedRows(sort) {
  const flags = [...Object.keys(FLAGS), ""];
  if (!sort) return [...rows].sort((a, b) => flags.indexOf(a.case.flag) - flags.indexOf(b.case.flag));
  const { column, sign } = sort;
  const compare = isNumeric[column] ? (a, b) => a - b : new Intl.Collator(undefined, { numeric: true }).compare;
  return [...rows].sort(({ values: { [column]: a } }, { values: { [column]: b } }) => isEmpty(a) - isEmpty(b) || sign * compare(a, b));
}

class Table {
  #body = $("#scroll tbody");
  #rows = [];
  #onOpen;

  constructor({ onSort, onOpen }) {
    this.#onOpen = onOpen;
    $("#scroll thead tr").append(...data.columns.map((column, at) =>
      make("th", { scope: "col", className: isNumeric[at] ? "right" : "" },
        make("button", { title: data.meanings[at], onclick: () => onSort(at) }, column))));
    $("#more-rows").onclick = () => this.#drawMore();
    $("#scroll").onscroll = ({ target }) => target.scrollHeight - target.scrollTop < 2 * target.clientHeight && this.#drawMore();
    this.#body.onkeydown = (event) => {
      const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -15, PageDown: 15 }[event.key];
      if (!step) return;
      event.preventDefault();
      this.#focus(clamp(event.target.closest("tr").sectionRowIndex + step, 0, this.#rows.length - 1));
    };
  }

  show(found, sort) {
    this.#rows = found;
    $$("#scroll th").forEach((heading, at) => {
      heading.ariaSort = at !== sort?.column ? null : sort.sign > 0 ? "ascending" : "descending";
    });
    this.#body.replaceChildren();
    $("#scroll").scrollTop = 0;
    this.#drawMore();
  }

  #focus(position) {
    while (this.#body.rows.length <= position) this.#drawMore();
    moveFocus($("[tabindex='0']", this.#body), $("button", this.#body.rows[position]));
  }

  #drawMore() {
    const drawn = this.#body.rows.length;
    this.#body.append(...this.#rows.slice(drawn, drawn + ROWS_AT_ONCE).map((row, at) => {
      const [first, ...others] = row.values.map((value) => value ?? "");
      return make("tr", { className: row.case.flag, onclick: () => getSelection().isCollapsed && this.#onOpen(row.case) },
        make("td", {}, make("button", { tabIndex: drawn + at ? -1 : 0, onclick: () => getSelection().removeAllRanges() }, first)),
        ...others.map((value, at) => make("td", { className: isNumeric[at + 1] ? "right" : "" }, value)));
    }));
    $("#more-rows").hidden = this.#body.rows.length === this.#rows.length;
  }
}
