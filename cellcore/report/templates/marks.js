// Drawing a picture on a canvas. A camera is {zoom, x, y}: the image's corner lies at x, y on the screen.
const levels = new Map(data.levels);
const CALLS = [["positive", "#ff3d7f"], ["negative", "#00d5ff"], ["not called", "#9aa4b2"]];

// The marks of one view, in groups that have a colour and can be switched off.
function layersOf(picture, view) {
  const { points, labels, classes, colours, outlines, truth } = picture;
  const layers = new Map();
  const add = ([name, colour], kind, index) => {
    if (!layers.has(name)) layers.set(name, { name, colour, points: [], outlines: [], truth: [] });
    layers.get(name)[kind].push(index);
  };
  const level = levels.get(view.name) ?? NaN;
  const call = (intensity) => CALLS[intensity >= level ? 0 : intensity < level ? 1 : 2];
  for (let i = 0; i < points.length / 2; i++) {
    add(view.intensities ? call(view.intensities[i]) : classes[labels[i]] ?? ["found", colours.point], "points", i);
  }
  outlines.corners.forEach((_, i) => add(classes[outlines.labels[i]] ?? ["outlines", colours.outline], "outlines", i));
  for (let i = 0; i < truth.length / 2; i++) add(["true", colours.truth], "truth", i);
  const order = [...CALLS, ...classes].map(([name]) => name);
  return [...layers.values()].sort((a, b) => order.indexOf(a.name) - order.indexOf(b.name));
}

// Both in pixels of the image. Without outlines, a cell's radius is guessed from how far apart the points lie.
const spacing = ({ points, width, height }) => Math.sqrt(width * height / (1 + points.length / 2));
const cellRadius = (picture) => picture.cells?.reach.slice().sort()[picture.cells.reach.length >> 1] ?? spacing(picture) / 5;

function fitted([x, y, width, height], canvas) {
  const zoom = Math.min(canvas.clientWidth / width, canvas.clientHeight / height);
  return { zoom, x: canvas.clientWidth / 2 - (x + width / 2) * zoom, y: canvas.clientHeight / 2 - (y + height / 2) * zoom };
}

// Clears the canvas, and gives a pen that draws in the pixels of the page.
function freshPen(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

const onScreen = ([x, y, width, height], camera) =>
  [camera.x + x * camera.zoom, camera.y + y * camera.zoom, width * camera.zoom, height * camera.zoom];

function drawPixels(pen, view, camera) {
  pen.imageSmoothingQuality = "high";
  for (const { box, image } of view.tiles) {
    pen.imageSmoothingEnabled = camera.zoom < 4 || image.width < box[2];
    pen.drawImage(image, ...onScreen(box, camera));
  }
}

// Marks keep their size on the screen at any zoom, and dots shrink where they would hide small cells.
function drawMarks(pen, picture, layers, camera, { withCells = true, withNames = true } = {}) {
  const { points, cells, outlines, truth } = picture, { zoom } = camera;
  const { clientWidth, clientHeight } = pen.canvas;
  const toX = (x) => camera.x + (x + 0.5) * zoom, toY = (y) => camera.y + (y + 0.5) * zoom;
  const radius = (picture.radius ??= cellRadius(picture)) * zoom;
  const dot = clamp(radius / 4, clamp(spacing(picture) * zoom / 10, 0.35, 1.2), 2.5);

  function traceDot(places, i, size) {
    const x = toX(places[2 * i + 1]), y = toY(places[2 * i]);
    if (x < -size || y < -size || x > clientWidth + size || y > clientHeight + size) return;
    if (size < 1.3) return pen.rect(x - size, y - size, 2 * size, 2 * size); // far quicker, for slides
    pen.moveTo(x + size, y);
    pen.arc(x, y, size, 0, 2 * Math.PI);
  }

  function traceCell(i) {
    const x = toX(points[2 * i + 1]), y = toY(points[2 * i]), reach = cells.reach[i] * zoom;
    if (!(x > -reach && y > -reach && x < clientWidth + reach && y < clientHeight + reach)) return;
    const size = cells.steps.length / cells.reach.length, steps = cells.steps.subarray(i * size, (i + 1) * size);
    tracePolygon(steps, (step) => x + step * reach / 127, (step) => y + step * reach / 127);
  }

  function tracePolygon(corners, placeX, placeY) {
    pen.moveTo(placeX(corners[1]), placeY(corners[0]));
    for (let at = corners.length - 2; at >= 0; at -= 2) pen.lineTo(placeX(corners[at + 1]), placeY(corners[at]));
  }

  // A path of many thousand parts is slow to paint, so it is painted in pieces.
  function paint(indices, trace, lineWidth) {
    for (let start = 0; start < indices.length; start += 200) {
      pen.beginPath();
      for (const index of indices.slice(start, start + 200)) trace(index);
      if (!lineWidth) pen.fill();
      else Object.assign(pen, { lineWidth }).stroke();
    }
  }

  Object.assign(pen, { lineJoin: "round", font: "600 12px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
  for (const layer of layers) {
    pen.fillStyle = pen.strokeStyle = layer.colour;
    paint(layer.points, (i) => traceDot(points, i, dot));
    if (cells && withCells && radius > 5) paint(layer.points, traceCell, 1);
    paint(layer.truth, (i) => traceDot(truth, i, 2 * dot + 1.5), 1.2);
    paint(layer.outlines, (i) => tracePolygon(outlines.corners[i], toX, toY), 1.5);
    if (withNames) for (const i of layer.outlines) drawName(pen, outlines.names[i], outlines.corners[i], toX, toY);
  }
  if (picture.detail) Object.assign(pen, { strokeStyle: "#fff", lineWidth: 1 }).strokeRect(...onScreen(picture.detail, camera));
}

// In the middle of its outline, if there is room.
function drawName(pen, name, corners, toX, toY) {
  if (!name) return;
  const low = [Infinity, Infinity], high = [-Infinity, -Infinity];
  corners.forEach((value, at) => {
    low[at % 2] = Math.min(low[at % 2], value);
    high[at % 2] = Math.max(high[at % 2], value);
  });
  if (toX(high[1]) - toX(low[1]) < Math.min(10 + 7 * name.length, 60)) return;
  const place = [toX((low[1] + high[1]) / 2), toY((low[0] + high[0]) / 2)];
  Object.assign(pen, { strokeStyle: "#000c", lineWidth: 3 }).strokeText(name, ...place);
  pen.fillText(name, ...place);
}
