// Charts come drawn from Python. Here they get their menus, their keys, and a way to be saved.
const SAVED_STYLES = ["fill", "fill-opacity", "stroke", "stroke-width", "stroke-opacity", "stroke-dasharray", "stroke-linejoin"];
const SAVED_TEXT_STYLES = ["fill", "font-family", "font-size", "font-weight", "text-anchor"];
const nameOf = (mark) => $("title", mark).textContent.replace(/: [^:]*$/, ""); // its tip, without the figure

// A file that needs no style sheet, with its title, on white.
function standalone(figure, title) {
  const svg = $("svg", figure).cloneNode(true), { width, height } = svg.viewBox.baseVal;
  const add = (tag, attributes) => {
    const node = document.createElementNS(svg.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    svg.prepend(node);
    return node;
  };
  const box = { x: -8, y: -34, width: width + 16, height: height + 42 };
  const size = Math.min(14, 1.7 * width / title.length);
  add("text", { x: width / 2, y: -14, class: "figure", style: `font-size: ${size}px` }).textContent = title;
  add("rect", { ...box, fill: "#fff" });
  const paper = document.body.appendChild(make("div", { className: "paper plot" }, svg));
  const shapes = $$(":not(title)", svg);
  const styles = shapes.map((shape) => {
    const style = getComputedStyle(shape);
    return (shape.tagName === "text" ? SAVED_TEXT_STYLES : SAVED_STYLES).map((name) => [name, style.getPropertyValue(name)]);
  });
  paper.remove();
  shapes.forEach((shape, at) => {
    for (const name of ["class", "style", "data-rows", "tabindex", "role"]) shape.removeAttribute(name);
    for (const [name, value] of styles[at]) shape.setAttribute(name, value);
  });
  svg.setAttribute("viewBox", Object.values(box).join(" "));
  svg.setAttribute("width", box.width);
  svg.setAttribute("height", box.height);
  return new XMLSerializer().serializeToString(svg);
}

function saveChart(figure) {
  const { title } = $("figcaption", figure).dataset;
  const href = URL.createObjectURL(new Blob([standalone(figure, title)], { type: "image/svg+xml" }));
  make("a", { href, download: `${title.replace(/[^\p{L}\p{N}]+/gu, "-").toLowerCase()}.svg` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// On a plate, up and down stay in the column. Elsewhere the keys go through the marks in the order of drawing.
function neighbour(mark, key) {
  const marks = $$("[data-rows]", mark.ownerSVGElement);
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -1, ArrowDown: 1 }[key];
  const inColumn = mark.matches(".well") && /Up|Down/.test(key);
  const line = inColumn ? marks.filter((other) => other.getAttribute("cx") === mark.getAttribute("cx")) : marks;
  return line[line.indexOf(mark) + step];
}

function setUpChart(figure, onPick) {
  const plot = $(".plot", figure), menu = $("select", figure);
  const admitKeys = () => $$("[data-rows]", plot).forEach((mark, at) => {
    mark.setAttribute("role", "button");
    if (!at) mark.setAttribute("tabindex", 0);
  });
  admitKeys();
  menu?.addEventListener("change", () => {
    plot.replaceChildren($$("template", figure)[menu.selectedIndex].content.cloneNode(true));
    admitKeys();
  });
  $(".save", figure).onclick = () => saveChart(figure);
  plot.onclick = ({ target }) => target.dataset.rows && onPick(nameOf(target), target.dataset.rows);
  plot.onkeydown = (event) => {
    if (event.key.startsWith("Arrow") && !event.altKey) moveFocus(event.target, neighbour(event.target, event.key));
    else if (event.key === "Enter" || event.key === " ") plot.onclick(event);
    else return;
    event.preventDefault();
  };
}
