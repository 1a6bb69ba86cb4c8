// Keeps the page fresh without disturbing what is being typed or copied.
const SECONDS = 3;

async function refresh() {
  if (!document.hidden && document.getSelection().isCollapsed) {
    let fresh = null;
    try {
      const reply = await fetch(location.pathname + location.search, { signal: AbortSignal.timeout(15000) });
      fresh = new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("main");
    } catch {
      // The banner below says so.
    }
    if (fresh) document.querySelector("main").replaceWith(fresh);
    document.getElementById("stale").hidden = fresh !== null;
  }
  setTimeout(refresh, SECONDS * 1000);
}

setTimeout(refresh, SECONDS * 1000);
