// The panel at the side. An entry is [text, small print, what a click does, colour].

const LISTED_ENTRIES = 200;

function addElement(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function showPanel(title, sections) {
  const panel = document.getElementById("details");
  panel.replaceChildren();
  panel.scrollTop = 0;
  addElement(panel, "h2", title);
  for (const [heading, entries] of Object.entries(sections)) {
    if (!entries.length) continue;
    addElement(panel, "h3", heading + (entries.length > LISTED_ENTRIES ? `: ${LISTED_ENTRIES} of ${entries.length}` : ""));
    for (const [text, note, onClick, colour] of entries.slice(0, LISTED_ENTRIES)) {
      const entry = addElement(panel, onClick ? "button" : "div", "", "entry");
      if (colour) addElement(entry, "span", "", "swatch").style.background = colour;
      entry.append(text);
      if (note) addElement(entry, "small", note);
      if (onClick) entry.addEventListener("click", onClick);
    }
  }
}

function boxEntry(box, viewer, note = box.node?.op ?? box.kind) {
  return [box.title, note, () => viewer.goTo(box)];
}

function showSummary(graph, totalTime, viewer) {
  const ports = (kind) =>
    graph.boxes.filter((box) => box.kind === kind).map((box) => boxEntry(box, viewer, graph.typeOf.get(box.title)));
  const timed = graph.boxes.filter((box) => box.node?.ms).sort((a, b) => b.node.ms - a.node.ms);
  const elsewhere = totalTime - timed.reduce((sum, box) => sum + box.node.ms, 0);
  const counts = new Map();
  for (const { op } of graph.nodes) counts.set(op, (counts.get(op) ?? 0) + 1);
  showPanel(`${graph.title}: ${graph.nodes.length} nodes`, {
    colours: legendOf(graph).map(([meaning, colour]) => [meaning, "", null, colour]),
    time: graph.colouring !== "time" ? [] : [[milliseconds(totalTime), elsewhere > totalTime / 1000 && `${milliseconds(elsewhere)} of it in no one node`]],
    slowest: timed.slice(0, 10).map((box) => boxEntry(box, viewer, `${box.node.op}, ${milliseconds(box.node.ms)}`)),
    inputs: ports("input"),
    outputs: ports("output"),
    operators: [...counts].sort((a, b) => b[1] - a[1]).map(([op, count]) => [`${count} × ${op}`, "", () => viewer.search(op)]),
  });
}

function showBox(box, graph, viewer) {
  const { node } = box;
  const value = (name) => {
    const from = box.incoming.find((edge) => edge.name === name)?.from;
    return [name || "(absent)", graph.typeOf.get(name), from && (() => viewer.goTo(from))];
  };
  const measured = node?.runs_as && [
    node.device ?? milliseconds(node.ms),
    [`as ${node.runs_as.join(", ")}`, node.reason].filter(Boolean).join("; "),
  ];
  showPanel(node ? [node.domain, node.op].filter(Boolean).join(".") : box.kind, {
    name: node?.name ? [[node.name]] : [],
    runs: measured ? [measured] : [],
    graphs: (node?.graphs ?? []).map(([name, index]) => [name, "", () => viewer.open(index)]),
    attributes: node?.attributes ?? [],
    reads: box.reads.map(value),
    defines: box.defines.map(value),
    "read by": box.outgoing.map(({ to }) => boxEntry(to, viewer)),
  });
}
