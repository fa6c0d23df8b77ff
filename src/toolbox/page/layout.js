// Places boxes in layers, from top to bottom. A box has `width`, `height`, `reads` and `defines`.

const GAP = { across: 22, lane: 10, down: 30 };
// A longer edge is drawn only while one of its ends is selected, or lanes would crowd out the boxes.
const LONGEST_EDGE = 40;

function connect(boxes) {
  const producers = new Map();
  for (const box of boxes) {
    Object.assign(box, { incoming: [], outgoing: [], layer: 0, above: [], below: [] });
    for (const name of box.defines) if (name) producers.set(name, box);
  }
  const edges = [];
  for (const to of boxes) {
    for (const name of new Set(to.reads)) {
      const from = producers.get(name);
      if (!from) continue;
      const edge = { name, from, to, bends: [] };
      edges.push(edge);
      from.outgoing.push(edge);
      to.incoming.push(edge);
    }
  }
  return edges;
}

// Each box goes as low as its readers allow, so that side branches lie beside what they feed.
function assignLayers(boxes) {
  const waiting = new Map(boxes.map((box) => [box, box.incoming.length]));
  const order = boxes.filter((box) => !box.incoming.length);
  for (const box of order) {
    for (const { to } of box.outgoing) {
      to.layer = Math.max(to.layer, box.layer + 1);
      waiting.set(to, waiting.get(to) - 1);
      if (!waiting.get(to)) order.push(to);
    }
  }
  for (const box of order.reverse()) {
    const readers = box.outgoing.filter(({ to }) => to.kind !== "output");
    if (readers.length) box.layer = readers.reduce((top, { to }) => Math.min(top, to.layer), Infinity) - 1;
    for (const { to } of box.outgoing) if (to.kind === "output") to.layer = box.layer + 1;
  }
}

// An edge gets a bend in each layer that it crosses. The edges of one box share their bends.
function fillLayers(boxes, edges) {
  const layers = [];
  const place = (item) => (layers[item.layer] ??= []).push(item);
  const link = (upper, lower) => {
    upper.below.push(lower);
    lower.above.push(upper);
  };
  boxes.forEach(place);
  for (const edge of edges) {
    const { from, to } = edge;
    edge.hidden = to.layer <= from.layer || to.layer - from.layer > LONGEST_EDGE;
    if (edge.hidden) continue;
    const lane = (from.lane ??= [from]);
    while (lane.length < to.layer - from.layer) {
      const bend = { layer: from.layer + lane.length, width: 0, height: 0, above: [], below: [] };
      place(bend);
      link(lane.at(-1), bend);
      lane.push(bend);
    }
    edge.bends = lane.slice(1, to.layer - from.layer);
    link(edge.bends.at(-1) ?? from, to);
  }
  return layers.filter(Boolean);
}

// Moves a layer's items as near to their wishes as they can be without overlapping.
function spread(layer) {
  const clusters = [];
  let offset = 0;
  layer.forEach((item, index) => {
    const left = layer[index - 1];
    if (left) offset += (left.width + item.width) / 2 + (left.width && item.width ? GAP.across : GAP.lane);
    item.x = offset;
    let cluster = { sum: item.wish - offset, count: 1 };
    while (clusters.length && clusters.at(-1).sum / clusters.at(-1).count > cluster.sum / cluster.count) {
      const previous = clusters.pop();
      cluster = { sum: cluster.sum + previous.sum, count: cluster.count + previous.count };
    }
    clusters.push(cluster);
  });
  let next = 0;
  for (const { sum, count } of clusters) {
    for (const end = next + count; next < end; next++) layer[next].x += sum / count;
  }
}

function sweep(layers, neighboursOf, reorders) {
  for (const layer of layers) {
    for (const item of layer) {
      const neighbours = neighboursOf(item);
      item.wish = neighbours.length ? neighbours.reduce((sum, { x }) => sum + x, 0) / neighbours.length : item.x;
    }
    if (reorders) layer.sort((a, b) => a.wish - b.wish);
    spread(layer);
  }
}

// Gives each box the `x` of its centre and the `y` of its top. Returns the edges and the bounds.
function layOut(boxes) {
  const edges = connect(boxes);
  assignLayers(boxes);
  const layers = fillLayers(boxes, edges);
  const upwards = layers.slice().reverse();
  for (const item of layers.flat()) item.x = 0;
  for (let round = 0; round < 12; round++) {
    const reorders = round < 4;
    sweep(layers, (item) => (reorders ? item.above : item.above.concat(item.below)), reorders);
    sweep(upwards, (item) => (reorders ? item.below : item.above.concat(item.below)), reorders);
    // Boxes that have made room for each other drift sideways, and a long graph would leave the view.
    if (round !== 3) continue;
    for (const layer of layers) {
      const middle = (layer[0].x + layer.at(-1).x) / 2;
      for (const item of layer) item.x -= middle;
    }
  }
  const bounds = { left: 0, right: 0, bottom: 0 };
  for (const layer of layers) {
    const height = layer.reduce((most, item) => Math.max(most, item.height), 0);
    for (const item of layer) {
      Object.assign(item, { y: bounds.bottom, layerBottom: bounds.bottom + height });
      bounds.left = Math.min(bounds.left, item.x - item.width / 2);
      bounds.right = Math.max(bounds.right, item.x + item.width / 2);
    }
    bounds.bottom += height + GAP.down;
  }
  return { edges, bounds };
}
