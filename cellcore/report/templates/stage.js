// The large picture, which zooms and pans.
const MOST_ZOOM = 40;

class Stage {
  scene = null; // {picture, view, layers, withCells}
  camera = null;
  #node = $("#stage");
  #pointers = new Map();
  #waiting = false;

  constructor() {
    const node = this.#node;
    node.addEventListener("wheel", (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 5 : 1); // a pinch sets ctrlKey
      this.zoomBy(2 ** (-pixels / 300), this.#place(event));
    }, { passive: false });
    node.ondblclick = (event) => this.zoomBy(2, this.#place(event));
    node.onpointerdown = (event) => {
      node.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, this.#place(event));
    };
    node.onpointerup = node.onpointercancel = (event) => this.#pointers.delete(event.pointerId);
    node.onpointermove = (event) => this.#follow(event);
    node.onpointerleave = () => $("#readout").replaceChildren();
    new ResizeObserver(() => this.fit()).observe(node);
  }

  show(scene) {
    const isNew = scene?.picture !== this.scene?.picture;
    this.scene = scene;
    $("#readout").replaceChildren();
    if (isNew) this.fit();
    this.#redraw();
  }

  fit(box = this.#whole()) {
    if (!box || !this.#node.clientWidth) return;
    this.camera = fitted(box, this.#node);
    this.#redraw();
  }

  zoomBy(factor, [x, y] = [this.#node.clientWidth / 2, this.#node.clientHeight / 2]) {
    if (!this.scene) return;
    const old = this.camera, least = fitted(this.#whole(), this.#node).zoom;
    const zoom = clamp(old.zoom * factor, least, MOST_ZOOM);
    this.camera = { zoom, x: x - (x - old.x) * zoom / old.zoom, y: y - (y - old.y) * zoom / old.zoom };
    this.panBy(0, 0);
  }

  // The picture cannot be pushed out of sight.
  panBy(dx, dy) {
    if (!this.scene) return;
    const { camera, scene: { picture } } = this;
    const held = (start, spare) => (spare >= 0 ? spare / 2 : clamp(start, spare, 0));
    camera.x = held(camera.x + dx, this.#node.clientWidth - picture.width * camera.zoom);
    camera.y = held(camera.y + dy, this.#node.clientHeight - picture.height * camera.zoom);
    this.#redraw();
  }

  #whole() {
    return this.scene && [0, 0, this.scene.picture.width, this.scene.picture.height];
  }

  #place({ clientX, clientY }) {
    const { left, top } = this.#node.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  #follow(event) {
    const now = this.#place(event), before = this.#pointers.get(event.pointerId);
    if (!before) return this.#describe(now);
    const other = [...this.#pointers.values()].find((place) => place !== before);
    const gap = ([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1;
    this.#pointers.set(event.pointerId, now);
    if (other) this.zoomBy(gap(now) / gap(before), other);
    else this.panBy(now[0] - before[0], now[1] - before[1]);
  }

  // The place under the pointer, and the markers of the cell there.
  #describe([screenX, screenY]) {
    if (!this.scene) return;
    const { picture } = this.scene, { points } = picture, { camera } = this;
    const x = (screenX - camera.x) / camera.zoom - 0.5, y = (screenY - camera.y) / camera.zoom - 0.5;
    let nearest = null, least = Math.max(picture.radius ?? 0, 6 / camera.zoom) ** 2;
    for (let i = 0; i < points.length / 2; i++) {
      const distance = (points[2 * i] - y) ** 2 + (points[2 * i + 1] - x) ** 2;
      if (distance < least) [nearest, least] = [i, distance];
    }
    const stains = picture.views.filter((view) => !isNaN(view.intensities?.[nearest]));
    const words = [`x ${Math.round(x)}, y ${Math.round(y)}`, ...stains.map((view) => `${view.name} ${rounded(view.intensities[nearest])}`)];
    const isInside = x > -0.5 && y > -0.5 && x < picture.width - 0.5 && y < picture.height - 0.5;
    $("#readout").textContent = isInside ? words.join(" · ") : "";
  }

  #redraw() {
    if (this.#waiting) return;
    this.#waiting = true;
    requestAnimationFrame(() => {
      this.#waiting = false;
      const pixels = freshPen($("#pixels")), marks = freshPen($("#marks")), { scene, camera } = this;
      $("#scale").hidden = !scene?.picture.pixel_um;
      if (!scene || !camera) return;
      drawPixels(pixels, scene.view, camera);
      drawMarks(marks, scene.picture, scene.layers, camera, scene);
      $("#zoom").textContent = `${Math.round(100 * camera.zoom)}%`;
      if (scene.picture.pixel_um) this.#drawScale(scene.picture.pixel_um / camera.zoom);
    });
  }

  #drawScale(umPerPixel) {
    const power = 10 ** Math.floor(Math.log10(160 * umPerPixel));
    const length = power * [5, 2, 1].find((factor) => factor * power <= 161 * umPerPixel);
    $("#scale").textContent = `${rounded(length)} µm`;
    $("#scale").style.width = `${length / umPerPixel}px`;
  }
}
