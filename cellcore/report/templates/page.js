// What is shown is one value, kept in the browser's history, so that Back undoes a click and a reload keeps the place.
const ALL = { picked: null, flag: "", query: "" };
const PAGE = `${$("#about").textContent} ${$("#data").textContent.length}`;
let state = { ...ALL, sort: null, open: null };
let listedFor = null, listed = []; // the state that the table shows, and its images in order

function go(changes, method = "pushState") {
  render({ ...state, ...changes });
  history[method]({ ...state, page: PAGE }, ""); // last, since browsers refuse it while a key is held down
}

function render(wanted) {
  state = wanted;
  const { picked, flag, query, sort, open } = state;
  const key = JSON.stringify([picked, flag, query, sort]);
  if (key !== listedFor) list();
  listedFor = key;
  if (open === null) viewer.close();
  else viewer.open(cases[open], listed.indexOf(cases[open]), listed.length);
}

function list() {
  const { picked, flag, query, sort } = state;
  const chosen = picked && new Set(picked.rows.split(",").map(Number)), matches = search(query);
  const found = sortedRows(sort).filter((row) => (!chosen || chosen.has(row.index)) && (!flag || row.case.flag === flag) && matches(row));
  listed = [...new Set(found.map((row) => row.case))];
  table.show(found, sort);
  gallery.show(listed, found.length === rows.length && !sort ? data.embedded.map(([index]) => cases[index]) : []);
  Object.assign($("#picked"), { hidden: !picked, textContent: picked?.name ?? "" });
  $("#flag").value = flag;
  if ($("#filter").value !== query) $("#filter").value = query;
  $("#shown").textContent = `${found.length < rows.length ? `${found.length.toLocaleString("en")} of ` : ""}${counted(rows.length, "row")}`;
}

function pick(name, chosen) {
  go({ ...ALL, picked: chosen.split(",").length < rows.length ? { name, rows: chosen } : null });
  $("#results").scrollIntoView();
  $("#results h2").focus({ preventScroll: true });
}

const onOpen = (item) => go({ open: cases.indexOf(item) });
const gallery = new Gallery({ onOpen });
const table = new Table({
  onOpen,
  onSort: (column) => go({ sort: { column, sign: state.sort?.column === column ? -state.sort.sign : 1 } }, "replaceState"),
});
const viewer = new Viewer({
  onClose: () => history.back(),
  onStep(step) {
    const item = listed[listed.indexOf(cases[state.open]) + step];
    if (item) go({ open: cases.indexOf(item) }, "replaceState");
  },
});

for (const figure of $$("#charts figure")) setUpChart(figure, pick);
for (const card of $$("button.card")) card.onclick = () => pick($("span", card).textContent, card.dataset.rows);
for (const [value, name] of Object.entries(FLAGS)) {
  if (cases.some((item) => item.flag === value)) $("#flag").append(make("option", { value }, name));
}
$("#flag").hidden = $("#flag").length < 2;
$("#flag").onchange = ({ target }) => go({ flag: target.value }, "replaceState");
$("#filter").oninput = ({ target }) => go({ query: target.value }, "replaceState");
$("#picked").onclick = () => {
  go({ picked: null });
  $("#results h2").focus();
};
$("#results").classList.toggle("short", cases.length <= PICTURES_AT_ONCE);
$("#methods").hidden = !$("#methods p").textContent;
$("#copy").onclick = async ({ target }) => {
  await navigator.clipboard.writeText($("#methods p").textContent);
  target.textContent = "Copied";
};

const failed = cases.filter((item) => item.flag === "failed");
$("#failures").hidden = !failed.length;
$("#failures").textContent = [
  ...failed.slice(0, 3).map((item) => `Failed: ${item.name}: ${item.note}`),
  ...(failed.length > 3 ? [`The table starts with all ${failed.length} that failed.`] : []),
].join("\n");

// A state that an earlier run's page left in the history would point at other rows.
const initial = state;
const restore = () => render(history.state?.page === PAGE ? history.state : initial);
onpopstate = restore;
restore();
