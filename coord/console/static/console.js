// Keeps a page up to date, and says how old it is. Every page also works without this.

const EVERY = 2000;
const PATIENCE = 6000;
const [main, age, problem] = ["main", "age", "problem"].map((id) => document.getElementById(id));

const readTime = (element) => (element.dataset.age ? Date.now() - 1000 * element.dataset.age : null);
let readAt = readTime(main);

// New rows must not take the place of what somebody has selected.
function selecting() {
  const selection = getSelection();
  const text = !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(main);
  return text || main.querySelector("input:checked") !== null;
}

function showAge() {
  age.hidden = readAt === null;
  const seconds = Math.max(0, Math.floor((Date.now() - readAt) / 1000));
  const span = seconds < 120 ? `${seconds} s` : `${Math.floor(seconds / 60)} min`;
  age.textContent = `Read ${span} ago${selecting() ? ", paused while you select" : ""}`;
  age.className = !problem.hidden ? "bad" : selecting() || seconds > 10 ? "warn" : "";
}

function showProblem(text) {
  if (problem.textContent !== text) problem.textContent = text; // a screen reader announces each change
  problem.hidden = !text;
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

// Changes `old` into `fresh` in place, so that focus, scrolling, typed text and open details stay.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.isEqualNode(fresh) || (old === document.activeElement && old.matches("input"))) return;
  for (const { name } of [...old.attributes]) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const spare = Map.groupBy(old.childNodes, identity);
  const children = [...fresh.childNodes].map((child) => {
    const match = spare.get(identity(child))?.shift();
    if (match) morph(match, child);
    return match ?? child;
  });
  for (const gone of [...spare.values()].flat()) gone.remove();
  // Moving an element takes its focus, so the others move around the one that has it.
  let next = null;
  for (const child of children.reverse()) {
    const placed = child.parentNode === old && child.nextSibling === next;
    if (!placed && !child.contains(document.activeElement)) old.insertBefore(child, next);
    else if (!placed) while (child.nextSibling !== next) child.before(child.nextSibling);
    next = child;
  }
}

async function refresh() {
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE) });
    if ([401, 403].includes(reply.status) || reply.redirected) {
      return showProblem("This view is old. Reload the page to log in again.");
    }
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    const fresh = page.getElementById("main");
    showProblem(page.getElementById("problem").textContent);
    if (selecting() || (reply.status === 503 && readAt !== null)) return;
    morph(main, fresh);
    document.title = page.title;
    readAt = readTime(fresh);
  } catch {
    showProblem("This view is old. The console does not answer.");
  }
}

async function keepFresh() {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, EVERY));
    if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    await refresh();
    showAge();
  }
}

main.addEventListener("change", ({ target }) => {
  if (!target.matches(".all")) return;
  for (const box of target.form.querySelectorAll("[name=job]")) box.checked = target.checked;
});

main.addEventListener("click", async ({ target }) => {
  if (!target.matches(".copy")) return;
  const code = target.previousElementSibling;
  // Only HTTPS and loopback have the clipboard. Elsewhere the command is selected, ready for Ctrl-C.
  if (!navigator.clipboard) return getSelection().selectAllChildren(code);
  await navigator.clipboard.writeText(code.textContent);
  target.textContent = "Copied";
});

// A page of a search reads only so much. While it has found nothing, go on to the next.
const further = main.querySelector("[data-searching] [rel=next]");
if (further) location.replace(further.href);

if ("live" in main.dataset) {
  history.replaceState(null, "", location.href.replace(/[?&]done=[\w-]*/, ""));
  showAge();
  setInterval(showAge, 500);
  keepFresh();
}
