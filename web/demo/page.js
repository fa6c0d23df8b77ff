// Shows what the worker finds. One search is under way at a time, so typing never queues them up.
const [query, progress, status, results, lines] = [
  "query",
  "progress",
  "status",
  "results",
  "lines",
].map((id) => document.getElementById(id));
const worker = new Worker("worker.js", { type: "module" });
let isBusy = true;
let isStale = false;

function search() {
  isStale = isBusy;
  if (isBusy) return;
  isBusy = true;
  worker.postMessage({
    query: query.value,
    lines: lines.value.split("\n").filter((line) => line.trim()),
  });
}

function item({ line, score }) {
  const element = document.createElement("li");
  element.style.setProperty("--share", `${100 * Math.max(score, 0)}%`);
  element.append(
    Object.assign(document.createElement("b"), { textContent: score.toFixed(2) }),
    line,
  );
  return element;
}

worker.onmessage = ({ data }) => {
  status.textContent = data.status;
  progress.hidden = data.share === undefined;
  if (!progress.hidden) {
    progress.value = data.share;
    return;
  }
  results.replaceChildren(...(data.found ?? []).map(item));
  isBusy = false;
  if (isStale) search();
};
worker.onerror = (event) => (status.textContent = `That failed: ${event.message}`);
query.oninput = lines.onchange = search;
search();
