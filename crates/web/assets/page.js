// Pages are made on the server. This keeps them fresh, and sends their forms without leaving them.

const POLL_MILLISECONDS = 3000;
const NOTICE_MILLISECONDS = 6000;
/** How long a button ignores the pointer after it moved, so that a click cannot land on another question. */
const SETTLE_MILLISECONDS = 400;

/** Each live element as the server sent it. @type {WeakMap<Element, string>} */
const sources = new WeakMap();
const toast = /** @type {HTMLElement} */ (document.getElementById("toast"));
const offline = /** @type {HTMLElement} */ (document.getElementById("offline"));
let toastTimer = 0;
let questionsMovedAt = -Infinity;
let refreshing = false;
let stale = false;

/** @param {string} text @param {boolean} [failed] */
function notify(text, failed = false) {
  toast.textContent = text;
  toast.className = failed ? "bad" : "";
  clearTimeout(toastTimer);
  if (!failed) toastTimer = window.setTimeout(() => toast.replaceChildren(), NOTICE_MILLISECONDS);
}

/** @param {ParentNode} root */
function remember(root) {
  for (const element of root.querySelectorAll("[data-live], [data-keyed] > *")) sources.set(element, element.outerHTML);
}

function showTimes() {
  const words = new Intl.RelativeTimeFormat("en", { style: "narrow" });
  /** @type {[Intl.RelativeTimeFormatUnit, number][]} */
  const units = [["day", 86400], ["hour", 3600], ["minute", 60]];
  for (const time of document.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const seconds = (moment.getTime() - Date.now()) / 1000;
    const unit = units.find(([, length]) => Math.abs(seconds) >= length);
    time.textContent = unit ? words.format(Math.round(seconds / unit[1]), unit[0]) : "just now";
    time.title = moment.toLocaleString();
  }
}

/** Replaces what changed. A keyed list keeps its other children, and what was typed in them.
 * @param {Element} old @param {Element} fresh */
function patch(old, fresh) {
  if (sources.get(old) === sources.get(fresh)) return;
  if (!old.hasAttribute("data-keyed")) return old.replaceWith(fresh);
  sources.set(old, sources.get(fresh) ?? "");
  const wanted = Array.from(fresh.children);
  for (const child of Array.from(old.children)) {
    const same = wanted.findIndex((other) => sources.get(other) === sources.get(child));
    if (same < 0) child.remove();
    else wanted[same] = child;
  }
  wanted.forEach((child, place) => {
    if (old.children[place] !== child) old.insertBefore(child, old.children[place] ?? null);
  });
}

function questionPlaces() {
  return Array.from(document.querySelectorAll(".question"), (card) => `${card.id}@${card.getBoundingClientRect().top},`).join("");
}

async function refresh() {
  stale = true;
  if (refreshing || !document.querySelector("[data-live]")) return;
  refreshing = true;
  stale = false;
  const response = await fetch(location.href, { headers: { "x-refresh": "1" } }).catch(() => null);
  offline.hidden = Boolean(response?.ok);
  const page = new DOMParser().parseFromString((await response?.text().catch(() => "")) ?? "", "text/html");
  remember(page);
  const focusable = () => Array.from(document.querySelectorAll("a, button, input, select, summary"));
  const focused = /** @type {Element} */ (document.activeElement);
  const [places, context] = [questionPlaces(), focused.closest("form")?.getAttribute("action")];
  for (const old of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(old.id);
    if (fresh) patch(old, fresh);
  }
  showTimes();
  if (!questionPlaces().startsWith(places)) questionsMovedAt = performance.now();
  if (!focused.isConnected && !focused.closest(".question")) {
    const twin = focusable().find((it) => it.isEqualNode(focused) && it.closest("form")?.getAttribute("action") === context);
    if (twin instanceof HTMLElement) twin.focus({ preventScroll: true });
  }
  refreshing = false;
  if (stale) void refresh();
}

/** Posts a form. HTML goes into its `output`, and so does a refusal.
 * @param {HTMLFormElement} form @param {HTMLElement | null} submitter */
async function submit(form, submitter) {
  const body = new URLSearchParams(Array.from(new FormData(form, submitter), ([name, value]) => [name, String(value)]));
  const output = form.querySelector("output");
  form.ariaBusy = "true";
  const response = await fetch(form.getAttribute("action") ?? "", { method: "POST", body }).catch(() => null);
  const text = (await response?.text()) ?? "toprope is not answering\nhelp: check that it still runs";
  form.ariaBusy = null;
  output?.replaceChildren();
  if (!response?.ok) {
    if (!output) return notify(text, true);
    return output.append(Object.assign(document.createElement("pre"), { className: "problem", textContent: text }));
  }
  if (output && response.headers.get("content-type")?.startsWith("text/html")) {
    output.innerHTML = text;
    return refresh();
  }
  /** @type {{notice: string, to: string | null}} */
  const done = JSON.parse(text);
  if (done.to === null) {
    notify(done.notice);
    return refresh();
  }
  sessionStorage.setItem("notice", done.notice);
  location.assign(new URL(done.to, document.baseURI));
}

/** @param {string} path */
function follow(path) {
  const socket = new WebSocket(new URL(path, document.baseURI).href.replace("http", "ws"));
  socket.addEventListener("message", () => void refresh());
  socket.addEventListener("close", () => setTimeout(() => void refresh().then(() => follow(path)), POLL_MILLISECONDS));
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  void submit(form, event.submitter);
});

document.addEventListener("click", (event) => {
  if (!(event.target instanceof Element)) return;
  if (event.target.closest(".question button") && event.detail > 0 && performance.now() - questionsMovedAt < SETTLE_MILLISECONDS) {
    event.preventDefault();
    notify("The questions moved just as you clicked. Look again, and answer.");
  }
  const dialog = document.getElementById(event.target.closest("[data-opens]")?.getAttribute("data-opens") ?? "");
  if (dialog instanceof HTMLDialogElement) dialog.showModal();
  if (event.target.closest("[data-closes]")) event.target.closest("dialog")?.close();
  if (event.target.closest("#toast.bad") && !getSelection()?.toString()) toast.replaceChildren();
  if (event.target.closest("#theme")) {
    const now = document.documentElement.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
    localStorage.theme = document.documentElement.dataset.theme = now === "dark" ? "light" : "dark";
  }
});

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
remember(document);
showTimes();
setInterval(showTimes, 20_000);
notify(sessionStorage.getItem("notice") ?? "");
sessionStorage.removeItem("notice");
if (document.body.dataset.changes) follow(document.body.dataset.changes);
else setInterval(() => document.hidden || void refresh(), POLL_MILLISECONDS);
