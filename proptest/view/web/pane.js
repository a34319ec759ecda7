// One side's graph in its window: which graph, where the camera is, and the mouse.

const MARGIN = 24, LARGEST_SCALE = 3, LARGEST_FIT = 1.15;
/** A graph that fits only below this scale opens at its top, and a selection is shown at no less. */
const READABLE_SCALE = 0.6, SMALLEST_FIT = 0.35, SMALLEST_HOME = 0.45;

class Pane {
  constructor(section, side, title, app) {
    Object.assign(this, {side, app, layouts: new Map(), emphasis: new Map(), camera: {x: 0, y: 0, scale: 1}});
    const functions = side.functions.map(graph => html("option", {value: graph.key}, graph.title));
    const onchange = () => app.open(this, side.graphs.get(this.menu.value));
    this.menu = html("select", {"aria-label": "Function", onchange}, functions);
    [this.trail, this.scene, this.ticks] = [html("span"), svg("g"), svg("g")];
    this.thumb = svg("rect", {width: 14});
    this.canvas = svg("svg", {class: "graph", role: "img", "aria-label": `${title}: the graph`}, this.scene);
    this.overview = svg("svg", {class: "overview", preserveAspectRatio: "none"}, this.ticks, this.thumb);
    const size = html("small", {}, count(side.size, "op"));
    replace(section, html("div", {class: "bar"}, html("b", {}, title), this.menu, this.trail, size), this.canvas, this.overview);
    this.listen();
  }

  get size() {
    return this.canvas.getBoundingClientRect();
  }

  /** `wanted` narrows the graph to some of its nodes. */
  show(graph, wanted = null) {
    if (!graph) return;
    if (!wanted && !this.layouts.has(graph)) this.layouts.set(graph, new Layout(this.side, graph));
    const layout = wanted ? new Layout(this.side, graph, wanted) : this.layouts.get(graph);
    if (layout === this.layout) return;
    this.layout = layout;
    const path = [graph];
    while (path[0].owner !== null) path.unshift(this.side.nodes.get(path[0].owner).graph);
    this.menu.value = path[0].key;
    const up = html("button", {class: "link", onclick: () => this.app.leave(this)}, "↑ up");
    replace(this.trail, path.slice(1).map(step => ` › ${step.title} `), (path.length > 1 || this.caller) && up);
    this.overview.setAttribute("viewBox", `0 0 14 ${layout.bounds.height}`);
    replace(this.ticks, drawTicks(layout));
    this.home();
  }

  scaleFor(bounds) {
    const {width, height} = this.size;
    return Math.max(1e-4, Math.min(LARGEST_FIT, (width - 2 * MARGIN) / bounds.width, (height - 2 * MARGIN) / bounds.height));
  }

  get fitsReadably() {
    return Boolean(this.layout) && this.scaleFor(this.layout.bounds) >= READABLE_SCALE;
  }

  fit() {
    if (this.layout) this.move({...this.layout.bounds, scale: this.scaleFor(this.layout.bounds)});
  }

  /** All of the graph, unless it is so long that it would be a thread. Then the width of its first rows. */
  home() {
    if (!this.layout) return;
    const {bounds} = this.layout, {height} = this.size;
    if (this.scaleFor({...bounds, width: 1}) >= SMALLEST_FIT) return this.fit();
    const top = boundsOf(this.layout.rowsBetween(0, height / READABLE_SCALE).flat());
    const scale = clamp(this.scaleFor({...top, height: 1}), SMALLEST_HOME, 0.8);
    this.move({x: top.x, y: (height / 2 - MARGIN) / scale, scale});
  }

  /** Marks the nodes of a place, which is `{nodes}` or `{beside}`, and unless it `stays` centres on them. */
  select({nodes, beside}, isNear, stays = false) {
    const marked = nodes ?? beside, solid = marked.filter(node => !node.isFolded);
    this.emphasis = new Map(marked.map(node => [node, nodes ? "chosen" : "beside"]));
    const hosts = solid.length ? solid : marked.map(hostOf);
    for (const host of hosts) if (!this.emphasis.has(host)) this.emphasis.set(host, "beside");
    if (stays && !isNear) return this.draw();
    if (!hosts.length) {
      this.show(this.layout?.graph);
      return this.draw();
    }
    const own = hosts.filter(node => node.graph === hosts[0].graph);
    this.show(own[0].graph, isNear ? neighbourhood(own) : null);
    this.centre(own.map(node => this.layout.boxes.get(node)).filter(Boolean), isNear);
  }

  /** On all the boxes if they can be read so, and else on the first. The scale stays if it can. */
  centre(boxes, isNear) {
    if (isNear && this.fitsReadably) return this.fit();
    const bounds = boundsOf(this.scaleFor(boundsOf(boxes)) >= READABLE_SCALE ? boxes : boxes.slice(0, 1));
    const wanted = this.camera.scale < READABLE_SCALE ? 0.85 : this.camera.scale, room = this.scaleFor(bounds);
    this.move({...bounds, scale: room < LARGEST_FIT ? Math.min(wanted, room) : wanted});
  }

  move({x = this.camera.x, y = this.camera.y, scale = this.camera.scale}) {
    this.camera = {x, y, scale};
    this.draw();
  }

  pan(right, down) {
    this.move({x: this.camera.x + right / this.camera.scale, y: this.camera.y + down / this.camera.scale});
  }

  /** What is at `point` stays there. */
  zoom(factor, point = this.camera) {
    if (!this.layout) return;
    const {x, y, scale: old} = this.camera;
    const scale = clamp(old * factor, Math.min(old, this.scaleFor(this.layout.bounds) / 2), LARGEST_SCALE);
    this.move({x: point.x + (x - point.x) * old / scale, y: point.y + (y - point.y) * old / scale, scale});
  }

  pointOf(event) {
    const {left, top, width, height} = this.size, {x, y, scale} = this.camera;
    return {x: x + (event.clientX - left - width / 2) / scale, y: y + (event.clientY - top - height / 2) / scale};
  }

  draw() {
    if (!this.layout) return;
    const {x, y, scale} = this.camera, {width, height} = this.size;
    const [across, down] = [width / 2 / scale, height / 2 / scale];
    const view = {left: x - across, right: x + across, top: y - down, bottom: y + down};
    this.scene.setAttribute("transform", `scale(${scale}) translate(${-view.left},${-view.top})`);
    replace(this.scene, drawView(this.layout, view, scale, this.emphasis));
    fill(this.thumb, {y: view.top, height: view.top <= 0 && view.bottom >= this.layout.bounds.height ? 0 : 2 * down}, []);
  }

  listen() {
    const {canvas, overview, app} = this;
    const nodeAt = event => {
      const {x, y} = this.pointOf(event);
      return this.layout?.nodeAt(x, y, this.camera.scale >= TEXT_SCALE);
    };
    let last = null, travelled = 0;
    canvas.onpointerdown = event => {
      [last, travelled, app.active] = [event, 0, this];
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = event => {
      if (!last || !event.buttons) return;
      const [right, down] = [last.clientX - event.clientX, last.clientY - event.clientY];
      [last, travelled] = [event, travelled + Math.hypot(right, down)];
      this.pan(right, down);
    };
    canvas.onpointerup = () => last = null;
    canvas.onclick = event => travelled < 5 && event.detail < 2 && app.click(this, nodeAt(event));
    canvas.ondblclick = () => app.enter();
    canvas.addEventListener("wheel", event => {
      event.preventDefault();
      const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
      if (event.shiftKey) this.pan(0, (event.deltaY || event.deltaX) * pixels);
      else this.zoom(Math.exp(-event.deltaY * pixels / 500), this.pointOf(event));
    }, {passive: false});
    overview.onpointerdown = overview.onpointermove = event => {
      if (!event.buttons || !this.layout) return;
      overview.setPointerCapture(event.pointerId);
      const {top, height} = this.size, y = clamp((event.clientY - top) / height, 0, 1) * this.layout.bounds.height;
      const reach = height / 2 / this.camera.scale;
      this.move({x: boundsOf(this.layout.rowsBetween(y - reach, y + reach).flat()).x, y});
    };
    new ResizeObserver(() => this.draw()).observe(canvas);
  }
}
