// The session's terminal, and the New Session dialog's count of files.

const ESCAPE = "\u001b";
/** @type {Record<string, string>} */
const PLAIN_KEYS = { Enter: "\r", Backspace: "\u007f", Tab: "\t", Escape: ESCAPE };
/** @type {Record<string, string>} */
const CURSOR_KEYS = { ArrowUp: "A", ArrowDown: "B", ArrowRight: "C", ArrowLeft: "D", Home: "H", End: "F" };
/** @type {Record<string, number>} */
const NUMBERED_KEYS = { Insert: 2, Delete: 3, PageUp: 5, PageDown: 6 };
const COUNT_DELAY_MILLISECONDS = 120;

/** @typedef {{rows: string[], applicationCursor: boolean, bracketedPaste: boolean, alternate: boolean}} Frame */

/** What a terminal sends for a key, or null for a key that is text or the browser's own.
 * @param {KeyboardEvent} event @param {Frame} frame @returns {string | null} */
function sequence({ key, ctrlKey, altKey, shiftKey, metaKey, isComposing }, frame) {
  if (metaKey || isComposing) return null;
  const modifiers = 1 + Number(shiftKey) + 2 * Number(altKey) + 4 * Number(ctrlKey);
  if (key === "Tab" && shiftKey) return `${ESCAPE}[Z`;
  if (key in PLAIN_KEYS) return (altKey || (shiftKey && key === "Enter") ? ESCAPE : "") + PLAIN_KEYS[key];
  if (key in NUMBERED_KEYS) return shiftKey ? null : `${ESCAPE}[${NUMBERED_KEYS[key]}~`;
  if (key in CURSOR_KEYS) {
    const lead = modifiers > 1 ? `[1;${modifiers}` : frame.applicationCursor ? "O" : "[";
    return ESCAPE + lead + CURSOR_KEYS[key];
  }
  if (altKey && !ctrlKey && /^[a-z0-9]$/i.test(key)) return ESCAPE + key;
  // Ctrl-V pastes, and Ctrl-Z would suspend the session with no shell to bring it back.
  if (ctrlKey && !altKey && !shiftKey && /^[a-uw-y[\\\]_ ]$/.test(key)) return String.fromCharCode(key.charCodeAt(0) & 0x1f);
  return null;
}

/** @param {HTMLElement} terminal */
function attach(terminal) {
  const screen = /** @type {HTMLElement} */ (terminal.querySelector(".screen"));
  const input = /** @type {HTMLTextAreaElement} */ (terminal.querySelector("textarea"));
  const socket = new WebSocket(new URL(terminal.dataset.socket ?? "", document.baseURI).href.replace("http", "ws"));
  const opened = new Promise((resolve) => socket.addEventListener("open", resolve));
  /** @type {Frame} */
  let frame = { rows: [], applicationCursor: false, bracketedPaste: false, alternate: false };
  /** @param {object} message */
  const send = (message) => void opened.then(() => socket.send(JSON.stringify(message)));
  const rowHeight = Number.parseFloat(getComputedStyle(screen).lineHeight);

  socket.addEventListener("message", (event) => {
    const shown = frame.rows;
    frame = JSON.parse(event.data);
    while (screen.children.length > frame.rows.length) screen.lastElementChild?.remove();
    frame.rows.forEach((html, place) => {
      const row = screen.children[place] ?? screen.appendChild(document.createElement("div"));
      if (html !== shown[place]) row.innerHTML = html;
    });
  });
  new ResizeObserver(() => {
    const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
    ruler.font = getComputedStyle(screen).font;
    send({ size: [Math.floor(screen.offsetHeight / rowHeight), Math.floor(screen.offsetWidth / ruler.measureText("0").width)] });
  }).observe(screen);

  terminal.addEventListener("click", () => getSelection()?.toString() || input.focus({ preventScroll: true }));
  input.addEventListener("keydown", (event) => {
    const keys = sequence(event, frame);
    if (keys !== null) send({ keys });
    if (event.key === "F6") /** @type {HTMLElement} */ (document.querySelector(".tabs a")).focus();
    if (keys !== null || event.key === "F6") event.preventDefault();
  });
  const sendTyped = () => {
    if (input.value) send({ keys: input.value });
    input.value = "";
  };
  input.addEventListener("input", (event) => (event instanceof InputEvent && event.isComposing) || sendTyped());
  input.addEventListener("compositionend", sendTyped);
  input.addEventListener("paste", (event) => {
    event.preventDefault();
    const text = (event.clipboardData?.getData("text") ?? "").replaceAll(ESCAPE, "").replaceAll(/\r?\n/g, "\r");
    send({ keys: frame.bracketedPaste ? `${ESCAPE}[200~${text}${ESCAPE}[201~` : text });
  });
  terminal.addEventListener("wheel", (event) => {
    if (document.activeElement !== input || frame.alternate) return;
    event.preventDefault();
    send({ scroll: -Math.sign(event.deltaY) * Math.ceil(Math.abs(event.deltaY) / rowHeight) });
  });
}

/** @param {HTMLDetailsElement} scope */
function countFiles(scope) {
  const form = /** @type {HTMLFormElement} */ (scope.closest("form"));
  const matches = /** @type {HTMLElement} */ (document.getElementById("matches"));
  let timer = 0;
  const count = async () => {
    const asked = timer;
    const body = new URLSearchParams(Array.from(new FormData(form), ([name, value]) => [name, String(value)]));
    const response = await fetch("scope", { method: "POST", body });
    const text = await response.text();
    if (asked === timer) matches[response.ok ? "innerHTML" : "innerText"] = text;
  };
  const soon = () => {
    clearTimeout(timer);
    if (scope.open) timer = window.setTimeout(() => void count(), COUNT_DELAY_MILLISECONDS);
  };
  scope.addEventListener("toggle", soon);
  form.addEventListener("input", soon);
}

const terminal = document.getElementById("terminal");
if (terminal) attach(terminal);
const scope = document.getElementById("scope");
if (scope instanceof HTMLDetailsElement) countFiles(scope);
