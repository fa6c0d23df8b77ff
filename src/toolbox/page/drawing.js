// Turns a graph into boxes, and those into SVG. A model's words enter the page only as text nodes.

const LETTER = { width: 6.7, height: 14 };
const LONGEST_LINE = 40;
const SHOWN_LINES = 4;
const UNMEASURED = ["merged, folded or not run", "#f3f4f6"];
const FAMILIES = [
  ["products", "#c9defb", /Conv|Gemm|MatMul|Einsum|Attention|LSTM|GRU|RNN|Linear(Cl|Re)|SVM|Tree/],
  ["activations", "#fbd9cc", /Relu|elu$|Elu|Sigmoid|Tanh|Softmax|Swish|Clip|Erf/],
  ["normalizing and pooling", "#d0efd6", /Norm|Pool|Reduce|Scaler/],
  ["control flow", "#e6d5f7", /^(If|Loop|Scan)$/],
  ["shapes and moving", "#f5edcf", /Shape|Reshape|[sS]queeze|Transpose|Concat|Split|Slice|Gather|Flatten|Expand|Pad|Cast/],
  ["others", "white", /(?:)/],
];
const DEVICES = new Map([["vulkan", "#b5e6c0"], ["cpu", "#fbdca8"]]);

function heat(share) {
  return `hsl(${55 - 50 * share} 100% ${92 - 24 * Math.sqrt(share)}%)`;
}

// `graph.slowest` and `graph.colouring` are set by `prepare`.
function colourOf(node, graph) {
  if (graph.colouring === "time") return node.ms ? heat(node.ms / graph.slowest) : UNMEASURED[1];
  if (graph.colouring === "placement") return DEVICES.get(node.device) ?? UNMEASURED[1];
  return FAMILIES.find(([, , pattern]) => pattern.test(node.op))[1];
}

function legendOf(graph) {
  if (graph.colouring === "placement") return [...DEVICES, UNMEASURED];
  if (graph.colouring !== "time") return FAMILIES;
  return [...[1, 0.5, 0.1].map((share) => [milliseconds(share * graph.slowest), heat(share)]), UNMEASURED];
}

const milliseconds = (time) => `${Number(time.toPrecision(3))} ms`;

// The end of a name tells most.
function shorten(text, length = LONGEST_LINE) {
  return text.length > length ? `…${text.slice(1 - length)}` : text;
}

function makeBox(kind, lines, properties) {
  const shown = lines.filter(Boolean).map((line) => (line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE - 1)}…` : line));
  const width = Math.max(4, ...shown.map((line) => line.length)) * LETTER.width + 16;
  return { kind, lines: shown, width, height: shown.length * LETTER.height + 10, reads: [], defines: [], ...properties };
}

function prepare(graph, colouring) {
  graph.colouring = colouring;
  graph.typeOf = new Map(graph.types);
  graph.slowest = graph.nodes.reduce((most, node) => Math.max(most, node.ms ?? 0), 0);
  const weights = new Set(graph.weights);
  const described = (names, mark) =>
    names.map((name) => graph.typeOf.get(name)).filter(Boolean).slice(0, SHOWN_LINES).map((type) => `${mark} ${type}`);
  const port = (kind, name, side) =>
    makeBox(kind, [shorten(name), graph.typeOf.get(name) ?? "outer value"], { title: name, [side]: [name] });
  const nodes = graph.nodes.map((node) => {
    const heading = node.op + (node.ms ? `  ${milliseconds(node.ms)}` : "") + (node.graphs.length ? " ▸" : "");
    const lines = [heading, shorten(node.name, 28), ...described(node.inputs.filter((name) => weights.has(name)), "·"), ...described(node.outputs, "→")];
    return makeBox("node", lines, { node, title: node.name || node.op, reads: [...node.inputs, ...node.captures], defines: node.outputs });
  });
  const outer = new Set(nodes.flatMap((box) => box.reads).concat(graph.outputs).filter((name) => name && !graph.typeOf.has(name)));
  graph.boxes = [
    ...[...graph.inputs, ...outer].map((name) => port("input", name, "defines")),
    ...nodes,
    ...graph.outputs.map((name) => port("output", name, "reads")),
  ];
  Object.assign(graph, layOut(graph.boxes));
}

function addShape(parent, tag, attributes) {
  const shape = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  return shape;
}

function pathOf({ from, to, bends }) {
  let { x, layerBottom: y } = from;
  let path = `M${x} ${from.y + from.height}V${y}`;
  for (const next of [...bends, to]) {
    const middle = (y + next.y) / 2;
    // Edges arrive on the side of a box from which they come.
    const end = next.x + Math.max(-next.width / 3, Math.min(next.width / 3, (x - next.x) / 4));
    path += `C${x} ${middle} ${end} ${middle} ${end} ${next.y}`;
    [x, y] = [end, next.layerBottom];
    if (next !== to) path += `V${y}`;
  }
  return path;
}

function drawEdges(parent, edges, classes) {
  const group = addShape(parent, "g", { class: classes });
  for (const edge of edges) addShape(group, "path", { d: pathOf(edge) });
  return group;
}

function drawGraph(scene, graph, onClick) {
  scene.replaceChildren();
  drawEdges(scene, graph.edges.filter((edge) => !edge.hidden), "edges");
  for (const box of graph.boxes) {
    const { width, height } = box;
    box.shape = addShape(scene, "g", { class: `box ${box.kind}`, transform: `translate(${box.x - width / 2} ${box.y})` });
    box.shape.addEventListener("click", () => onClick(box));
    addShape(box.shape, "rect", { width, height, rx: box.node ? 4 : 14, fill: box.node ? colourOf(box.node, graph) : "#e2e6ec" });
    box.lines.forEach((line, index) => {
      addShape(box.shape, "text", { class: index ? "" : "heading", x: 8, y: (index + 1) * LETTER.height + 1 }).textContent = line;
    });
    // A dot stands for the end of an edge that is too long to draw.
    if (box.incoming.some((edge) => edge.hidden)) addShape(box.shape, "circle", { cx: 12, r: 4, fill: "#5b6675" });
    if (box.outgoing.some((edge) => edge.hidden)) addShape(box.shape, "circle", { cx: 12, cy: height, r: 4, fill: "#5b6675" });
  }
}
