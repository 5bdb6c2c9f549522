// Joins the parts of the page. Every change and all news lead to `render`.

import { Panel } from "./controls.js";
import { byId, debounced, enable, write } from "./dom.js";
import { Link } from "./link.js";
import { showNotices, showResult } from "./result.js";
import { explained } from "./row.js";
import { changed, encode, History } from "./state.js";
import { showTakeaway } from "./takeaway.js";

/** How long scrolling or resizing must pause before threadsim hears of it, in milliseconds. */
const PAUSE_MS = 150;

const steps = new History(() => {
  link.send();
  render();
});
/** @type {Panel} */
const panel = new Panel(
  (id, value, goesOn) => steps.set({ settings: changed(steps.now.settings, id, value) }, goesOn),
  debounced(PAUSE_MS, () => link.send()),
);
const link = new Link({
  state: () => steps.now,
  attention: () => panel.attention(),
  width: () => byId("result").clientWidth,
  seesMore: () => (document.getElementById("more")?.getBoundingClientRect().top ?? 0) < innerHeight,
  onNews: render,
});

function notices() {
  const { reply, trouble, isAnswered, currentView } = link;
  const problem = isAnswered ? reply?.problem : undefined;
  const all = [
    trouble && { title: "The page is not up to date.", message: trouble },
    reply?.file_problem && {
      title: "The file has an error, so its last valid version is used.",
      message: reply.file_problem,
    },
    problem &&
      !panel.shows(problem, steps.now.settings) && { title: "A setting is invalid.", message: explained(problem) },
    currentView?.failure && { title: "These settings have no result.", message: currentView.failure },
  ];
  return all.filter((notice) => !!notice);
}

function showBaseline() {
  const { settings, baseline } = steps.now;
  // Both sides meet the stress that is chosen now.
  const key = (/** @type {Settings} */ it) => encode({ settings: changed(it, "stress", null), baseline: null });
  const isSame = baseline !== null && key(baseline) === key(settings);
  const pinned = panel.describe(changed(baseline ?? settings, "stress", null)).map(({ text }) => text);
  byId("baseline").hidden = baseline === null;
  byId("contrast").hidden = isSame;
  document.body.classList.toggle("unpinned", baseline === null);
  const named = `${pinned.join("; ") || "the scenario as written"}${link.epoch > 0 ? ", in the file as last saved" : ""}.`;
  write(byId("pinned"), isSame ? "these settings. Change one to see the difference." : named);
  enable("restore", !isSame);
  enable("pin", !isSame && !link.reply?.problem);
}

function render() {
  const { settings } = steps.now;
  if (link.reply) {
    document.title = `${link.reply.title} – threadsim explore`;
    write(byId("title"), link.reply.title);
    write(byId("file"), link.reply.file);
  }
  enable("undo", steps.past.length > 0);
  enable("redo", steps.future.length > 0);
  panel.show(settings, link);
  showResult(link);
  showNotices(notices());
  showBaseline();
  showTakeaway(settings, link);
  byId("controls").dataset.tracks = link.currentView?.is_busy === false ? "idle" : "busy";
}

byId("undo").onclick = () => steps.undo();
byId("redo").onclick = () => steps.redo();
byId("reset").onclick = () => steps.set({ settings: new Map() });
// Each of these two buttons switches itself off, so the focus goes to the other.
byId("pin").onclick = () => {
  steps.set({ baseline: steps.now.settings });
  byId("unpin").focus({ preventScroll: true });
};
byId("unpin").onclick = () => {
  steps.set({ baseline: null });
  byId("pin").focus();
};
byId("restore").onclick = () => {
  const { settings, baseline } = steps.now;
  steps.set({ settings: changed(baseline ?? settings, "stress", settings.get("stress") ?? null) });
};

addEventListener("keydown", (event) => {
  // A rate needs its slash.
  const isText = event.target instanceof HTMLInputElement && event.target.type === "text";
  if ((event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "z") steps[event.shiftKey ? "redo" : "undo"]();
  else if (event.key === "/" && !isText) byId("search").focus();
  else return;
  event.preventDefault();
});
new ResizeObserver(debounced(PAUSE_MS, () => link.redraw())).observe(byId("result"));
link.listen();
