// The state of the page: the open graph, the camera, the selection and the search.

const byId = (id) => document.getElementById(id);
const model = JSON.parse(byId("data").textContent);
const canvas = byId("canvas");
const SMALLEST_READABLE_SCALE = 0.35;

const camera = {
  x: 0,
  y: 0,
  scale: 1,

  apply() {
    byId("scene").setAttribute("transform", `translate(${this.x} ${this.y}) scale(${this.scale})`);
    canvas.classList.toggle("distant", this.scale < SMALLEST_READABLE_SCALE);
  },
  pan(right, down) {
    this.x += right;
    this.y += down;
    this.apply();
  },
  zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
    const allowed = Math.min(4, Math.max(1e-4, this.scale * factor)) / this.scale;
    this.scale *= allowed;
    this.pan((this.x - x) * (allowed - 1), (this.y - y) * (allowed - 1));
  },
  centre(x, y, scale) {
    Object.assign(this, { scale, x: canvas.clientWidth / 2 - x * scale, y: canvas.clientHeight / 2 - y * scale });
    this.apply();
  },
  fit({ left, right, bottom }) {
    const scale = Math.min(1, canvas.clientWidth / (right - left + 40), canvas.clientHeight / (bottom + 40));
    this.centre((left + right) / 2, bottom / 2, scale);
  },
};

const viewer = {
  matches: [],

  open(index) {
    const graph = (this.graph = model.graphs[index]);
    byId("graphs").value = index;
    if (!graph.boxes) prepare(graph, index === 0 ? model.colouring : "operator");
    drawGraph(byId("scene"), graph, (box) => this.select(box));
    camera.fit(graph.bounds);
    if (camera.scale < 0.7) {
      const top = graph.boxes.find((box) => box.y === 0);
      camera.centre(top.x, canvas.clientHeight / 2 - 30, 1);
    }
    this.search("");
  },
  select(box) {
    this.selected?.shape.classList.remove("selected");
    this.selectedEdges?.remove();
    this.selected = box;
    if (!box) return showSummary(this.graph, model.ms, this);
    box.shape.classList.add("selected");
    this.selectedEdges = drawEdges(byId("scene"), [...box.incoming, ...box.outgoing], "edges selected");
    showBox(box, this.graph, this);
  },
  goTo(box) {
    camera.centre(box.x, box.y + box.height / 2, Math.max(camera.scale, 1));
    this.select(box);
  },
  search(text) {
    byId("search").value = text;
    const wanted = text.trim().toLowerCase();
    const has = (word) => word.toLowerCase().includes(wanted);
    const weights = new Set(this.graph.weights);
    // A value leads to the node that makes it, and a weight to those that read it.
    const fits = (box) =>
      [box.title, box.node?.op ?? "", ...box.defines, ...box.reads.filter((name) => weights.has(name))].some(has);
    for (const box of this.matches) box.shape.classList.remove("found");
    this.matches = wanted ? this.graph.boxes.filter(fits) : [];
    for (const box of this.matches) box.shape.classList.add("found");
    byId("count").textContent = wanted ? `${this.matches.length} found` : "";
    this.select(null);
    if (wanted) showPanel("Search", { matches: this.matches.map((box) => boxEntry(box, this)) });
  },
  step(direction) {
    const count = this.matches.length;
    if (!count) return;
    const now = this.matches.indexOf(this.selected);
    const next = now < 0 && direction < 0 ? count - 1 : (now + direction + count) % count;
    byId("count").textContent = `${next + 1} of ${count}`;
    this.goTo(this.matches[next]);
  },
};

byId("file").textContent = document.title = model.file;
model.graphs.forEach((graph, index) => byId("graphs").add(new Option(shorten(graph.title, 60), index)));
byId("graphs").addEventListener("change", (event) => viewer.open(Number(event.target.value)));
byId("search").addEventListener("input", (event) => viewer.search(event.target.value));
byId("zoom-in").addEventListener("click", () => camera.zoom(1.5));
byId("zoom-out").addEventListener("click", () => camera.zoom(1 / 1.5));
byId("fit").addEventListener("click", () => camera.fit(viewer.graph.bounds));
canvas.addEventListener("pointermove", (event) => event.buttons && camera.pan(event.movementX, event.movementY));
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  const { left, top } = canvas.getBoundingClientRect();
  const zooms = event.ctrlKey || event.metaKey;
  if (zooms) camera.zoom(Math.exp(-event.deltaY / 300), event.clientX - left, event.clientY - top);
  else camera.pan(-event.deltaX, -event.deltaY);
}, { passive: false });
document.addEventListener("keydown", (event) => {
  const typing = event.target === byId("search");
  if (event.key === "Escape") viewer.search("");
  else if (event.key === "Enter" && typing) viewer.step(event.shiftKey ? -1 : 1);
  else if (event.key === "/" && !typing) byId("search").focus();
  else return;
  event.preventDefault();
});
viewer.open(0);
