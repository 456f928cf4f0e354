// A reader's page. A grade is sent with the id of the photograph that is on the screen, and the next photograph shows
// only when the server has answered that the grade is on disk.

const SHORTEST_LOOK_MS = 400; // A press that comes sooner was meant for the photograph before.
const LONGEST_PAUSE_MS = 1500;
const SLOW_MS = 700;
const TIMEOUT_MS = 20000;
const RETRY_MS = 1000;
const POLL_MS = 5000;
const PICTURES_AHEAD = 2;
const ZOOM_STEP = 1.4;
const STREAMLIT_DIALOG = '[data-testid="stDialog"]';
const [NOT_FOUND, CONFLICT, CANNOT_STORE] = [404, 409, 507];

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
// crypto.randomUUID is missing on a page that is served over plain HTTP to another computer.
const randomId = () => [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(16).padStart(8, "0")).join("");

class Refused extends Error {
  constructor(status) {
    super(`HTTP ${status}`);
    this.status = status;
  }
}

// Its state is "busy", "settling" (a photograph has only just appeared), "ready", "held" or "finished".
class ReaderPage {
  constructor(settings) {
    Object.assign(this, { settings, items: [], index: 0, shown: null, pictures: new Map(), drafts: new Map() });
    this.root = Object.assign(document.createElement("div"), { className: "reader", innerHTML: settings.html });
    const ui = (this.ui = Object.fromEntries([...this.root.querySelectorAll("[id]")].map((node) => [node.id, node])));
    this.viewer = new Viewer(ui.whole, ui.disc);
    ui.name.textContent = settings.name;
    ui.role.textContent = settings.role;
    ui.synthetic.hidden = !settings.synthetic;
    ui.note.maxLength = settings.longestNote;
    settings.grades.forEach((grade, place) => {
      const button = ui.grades.appendChild(document.createElement("button"));
      button.append(Object.assign(document.createElement("kbd"), { textContent: place + 1 }), capitalised(grade));
      button.onclick = (event) => this.grade(grade, event);
    });
    this.bindControls();
    this.act(async () => {
      await this.loadList();
      if (this.items.length && !this.firstUngraded) ui.guide.showModal();
      await this.show(this.firstUngraded);
    });
  }

  bindControls() {
    const { ui, viewer } = this;
    const toggle = (name) => () => {
      ui[name].setAttribute("aria-pressed", (viewer[name] = !viewer[name]));
      viewer.draw();
    };
    ui.redFree.onclick = toggle("redFree");
    ui.brighter.onclick = toggle("brighter");
    ui.zoomIn.onclick = () => viewer.disc.zoom(ZOOM_STEP);
    ui.zoomOut.onclick = () => viewer.disc.zoom(1 / ZOOM_STEP);
    ui.reset.onclick = () => viewer.show(viewer.picture);
    ui.back.onclick = () => this.step(-1);
    ui.forward.onclick = () => this.step(1);
    ui.resume.onclick = () => this.release?.();
    ui.help.onclick = () => ui.guide.showModal();
    ui.guide.onclose = () => (this.shownAt = performance.now());
    // A button that kept the focus would be pressed again by Enter or the space bar.
    this.root.addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
    this.shortcuts = {
      r: ui.redFree, b: ui.brighter, z: ui.reset, h: ui.help, "?": ui.help, "+": ui.zoomIn, "=": ui.zoomIn,
      "-": ui.zoomOut, arrowleft: ui.back, backspace: ui.back, arrowright: ui.forward,
    };
    window.addEventListener("keydown", (event) => this.onKey(event), true);
    window.addEventListener("beforeunload", (event) => this.unsaved && event.preventDefault());
    this.dismissConnectionErrors();
  }

  // Streamlit's own message would cover ours and take the focus, so that a digit meant for the note became a grade.
  dismissConnectionErrors() {
    const message = () => [...document.querySelectorAll(STREAMLIT_DIALOG)].find((node) => /^Connection error/.test(node.textContent));
    for (const field of [this.ui.ratio, this.ui.note]) field.onblur = () => (this.interruptedField = message() && field);
    new MutationObserver(() => {
      if (message()) message().querySelector('[aria-label="Close"]')?.click();
      else this.interruptedField?.focus();
    }).observe(document.body, { childList: true });
  }

  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (!this.root.isConnected || document.querySelector(STREAMLIT_DIALOG)) return;
    const { ui } = this;
    const key = event.key.toLowerCase();
    const target = event.composedPath()[0];
    if (ui.guide.open || target instanceof HTMLInputElement) {
      event.stopPropagation(); // Streamlit has shortcuts too.
      if (!ui.guide.open && (key === "enter" || key === "escape")) this.leaveField(target);
      return;
    }
    // By the key's place, for a French keyboard, whose top row types digits only with Shift.
    const digit = /^\d$/.test(key) ? key : !event.shiftKey && event.code.match(/^Digit([1-5])$/)?.[1];
    const grade = this.settings.grades[digit - 1];
    if (!grade && ["0", ".", ","].includes(key)) {
      ui.ratio.focus(); // The reader is typing a ratio, whose next digit is no grade.
      ui.ratio.select();
      return;
    }
    const actions = { c: () => ui.ratio.focus(), n: () => ui.note.focus(), enter: this.release };
    const action = grade ? () => this.grade(grade, event) : (actions[key] ?? this.shortcuts[key]?.click.bind(this.shortcuts[key]));
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    if (!event.repeat) action();
  }

  get firstUngraded() {
    const index = this.items.findIndex((item) => !item.grade);
    return index < 0 ? this.items.length : index;
  }

  get state() {
    return this.root.dataset.state;
  }

  set state(state) {
    this.root.dataset.state = state;
    this.ui.ratio.readOnly = this.ui.note.readOnly = state !== "ready" && state !== "settling";
  }

  // What the reader does

  grade(grade, event) {
    if (this.state === "settling" || (this.state === "ready" && event.timeStamp < this.readyAt)) {
      this.say("That press came as the photograph appeared, so it was not counted.", true);
    } else if (this.state === "ready" && this.fields(true)) {
      this.act(async () => {
        const saved = await this.save(grade);
        await this.show(this.firstUngraded, saved);
      });
    }
  }

  step(by) {
    const index = this.index + by;
    if (this.state === "busy" || this.state === "held" || index < 0 || index > this.firstUngraded) return;
    if (this.shown && !this.fields(true)) return;
    this.act(async () => {
      if (this.shown?.grade && this.edited) return this.show(index, await this.save(this.shown.grade));
      if (this.shown && !this.shown.grade) this.drafts.set(this.shown.id, this.fields());
      await this.show(index);
    });
  }

  leaveField(field) {
    if (this.shown && !this.fields(true)) return;
    field.blur();
    if (this.state === "ready" && this.shown.grade && this.edited) {
      this.act(async () => this.show(this.index, await this.save(this.shown.grade)));
    }
  }

  // The ratio and the note, or null where the ratio is not one.
  fields(complain = false) {
    const typed = this.ui.ratio.value.trim().replace(",", ".");
    const ratio = typed ? Number(typed) : null;
    const note = this.ui.note.value.trim().replace(/\p{Surrogate}/gu, ""); // half of a character that was cut off
    if (ratio >= 0 && ratio <= 1) return { ratio, note };
    if (complain) {
      this.say("Give the ratio as a number from 0 to 1, such as 0.6, or leave it empty.", true);
      this.ui.ratio.focus();
    }
    return null;
  }

  get edited() {
    const { ratio, note } = this.fields();
    return ratio !== this.shown.ratio || note !== this.shown.note;
  }

  // One action at a time: until it ends, no press grades or moves anything.
  async act(action) {
    clearTimeout(this.timer);
    Object.assign(this, { state: "busy", busySince: performance.now(), interrupted: false });
    this.timer = setTimeout(() => this.interrupted || this.cover("One moment…"), SLOW_MS);
    try {
      await action();
    } catch (error) {
      clearTimeout(this.timer);
      Object.assign(this, { state: "held", shown: null, unsaved: false });
      this.viewer.show(null);
      const closed = error.status === NOT_FOUND;
      this.cover(closed ? "This link is closed" : "Something went wrong", closed ? "Ask the organiser." : "Reload this page to go on.");
      if (!closed) throw error;
    }
  }

  // The server

  async request(path, read, body) {
    const headers = { "X-Grading-Key": this.settings.key };
    const method = body ? "POST" : "GET";
    const response = await fetch(`grading/${path}`, { method, headers, body, signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!response.ok) throw new Refused(response.status);
    return read(response);
  }

  async persist(attempt) {
    for (;;) {
      try {
        return await attempt();
      } catch (error) {
        if (error.status < 500) throw error;
        this.interrupted = true;
        const title = error.status === CANNOT_STORE ? "The server cannot use its disk" : "No connection to the server";
        const saved = this.unsaved ? "Your last grade is not saved yet." : "All your grades are saved.";
        this.cover(title, `${saved} Keep this page open: it goes on trying. If that takes long, tell the organiser.`);
        await pause(RETRY_MS);
      }
    }
  }

  async loadList() {
    this.takeList(await this.persist(() => this.request("list", (response) => response.json())));
  }

  // What was seen stays in its place, since the server's order of an adjudicator's list changes with each correction.
  takeList({ items, timeLeft, moreMayCome }) {
    const places = new Map(this.items.map((item, place) => [item.id, place]));
    const place = (item) => (item.grade ? (places.get(item.id) ?? items.length) : items.length + 1);
    Object.assign(this, { items: items.sort((a, b) => place(a) - place(b)), timeLeft, moreMayCome });
  }

  // Resolves to what to tell the reader. Every retry has the same id, so the grade is stored once.
  async save(grade) {
    const { id, revision, grade: earlier } = this.shown;
    const seconds = Math.round(performance.now() - this.shownAt) / 1000;
    const body = JSON.stringify({ id: randomId(), replaces: revision, grade, seconds, ...this.fields() });
    this.markGrade(grade);
    this.unsaved = true;
    try {
      this.takeList(await this.persist(() => this.request(`grade/${id}`, (response) => response.json(), body)));
      this.drafts.delete(id);
      return `Photograph ${this.index + 1} ${earlier && earlier !== grade ? "corrected to" : "saved as"} ${grade}.`;
    } catch (error) {
      if (error.status !== CONFLICT) throw error;
      this.unsaved = false;
      await this.loadList();
      await this.hold("Not saved", `You graded photograph ${this.index + 1} in another window meanwhile. That grade stands; go back to change it.`);
      return "";
    } finally {
      this.unsaved = false;
    }
  }

  picture(id) {
    if (!this.pictures.has(id)) {
      const loading = this.request(`picture/${id}`, async (response) => ({
        discView: JSON.parse(response.headers.get("X-Disc-View")),
        bitmap: await createImageBitmap(await response.blob()),
      }));
      loading.catch(() => this.pictures.delete(id));
      this.pictures.set(id, loading);
    }
    return this.pictures.get(id);
  }

  loadNeighbours() {
    const near = this.items.slice(Math.max(0, this.index - 1), this.index + 1 + PICTURES_AHEAD).map((item) => item.id);
    for (const [id, loading] of this.pictures) {
      if (near.includes(id)) continue;
      this.pictures.delete(id);
      loading.then(freePicture, () => {});
    }
    const next = this.items[this.index + 1];
    if (next) this.picture(next.id).then((picture) => this.pictures.has(next.id) && this.viewer.prepare(picture), () => {});
    for (const item of this.items.slice(this.index + 2, this.index + 1 + PICTURES_AHEAD)) this.picture(item.id);
  }

  // The screen

  async show(index, message = "") {
    const { ui } = this;
    const item = this.items[index] ?? null;
    const picture = item && (await this.persist(() => this.picture(item.id)));
    // Someone who kept pressing a key while nothing happened must not grade the next photograph with it.
    if (item && this.interrupted) await this.hold("Connected again", message || "All your grades are saved.");
    clearTimeout(this.timer);
    Object.assign(this, { index, shown: item });
    this.viewer.show(picture);
    const { ratio, note } = (item?.grade ? item : this.drafts.get(item?.id)) ?? {};
    ui.ratio.value = ratio ?? "";
    ui.note.value = note ?? "";
    for (const field of [ui.ratio, ui.note]) field.blur();
    for (const control of [ui.ratio, ui.note, ...ui.grades.children]) control.disabled = !item;
    this.markGrade(item?.grade);
    this.showProgress();
    this.say(message || (item?.grade ? `You graded photograph ${index + 1} as ${item.grade}. Grade it again to correct that.` : ""));
    this.root.dataset.presentation = item?.id ?? "";
    if (item) this.settle();
    else this.finish();
  }

  // After a slow answer a second press is likelier, so the pause is as long as the wait was.
  settle() {
    this.ui.cover.hidden = true;
    this.state = "settling";
    this.shownAt = performance.now();
    const wait = Math.min(Math.max(this.shownAt - this.busySince, SHORTEST_LOOK_MS), LONGEST_PAUSE_MS);
    this.readyAt = this.shownAt + wait;
    this.timer = setTimeout(() => {
      this.state = "ready";
      this.loadNeighbours(); // not sooner, or it would hold up the drawing of this photograph
    }, wait);
  }

  finish() {
    this.state = "finished";
    if (this.moreMayCome) this.cover("No disagreement is waiting", "The readers are still grading. New disagreements will appear here.");
    else if (this.items.length) this.cover("You have finished. Thank you.", "All your grades are saved, and you can close this page.");
    else this.cover("There is nothing to adjudicate", "No disagreement between the readers is open.");
    const timer = (this.timer = setTimeout(async () => {
      const list = await this.request("list", (response) => response.json()).catch(() => null);
      if (this.timer !== timer) return;
      if (list) this.takeList(list);
      this.act(() => this.show(this.firstUngraded));
    }, POLL_MS));
  }

  async hold(title, detail) {
    clearTimeout(this.timer);
    this.state = "held";
    this.cover(title, detail, true);
    await new Promise((resolve) => (this.release = resolve));
    Object.assign(this, { release: null, state: "busy", interrupted: false, busySince: performance.now() });
  }

  cover(title, detail = "", resumable = false) {
    const { ui } = this;
    if (ui.title.textContent !== title) ui.title.textContent = title;
    if (ui.detail.textContent !== detail) ui.detail.textContent = detail;
    ui.resume.hidden = !resumable;
    ui.cover.hidden = false;
  }

  showProgress() {
    const { ui, items, index, timeLeft } = this;
    Object.assign(ui.bar, { max: items.length || 1, value: this.firstUngraded });
    const place = index < items.length ? `Photograph ${index + 1} of ${items.length}` : `${items.length} graded`;
    ui.count.textContent = timeLeft ? `${place} · ${timeLeft} left` : place;
    ui.back.disabled = index === 0;
    ui.forward.disabled = index >= this.firstUngraded;
  }

  markGrade(grade) {
    this.settings.grades.forEach((name, place) => this.ui.grades.children[place].setAttribute("aria-pressed", name === grade));
  }

  say(text, warning = false) {
    this.ui.status.textContent = text;
    this.ui.status.classList.toggle("warning", warning);
  }
}

// Streamlit mounts the component again when it reconnects. The page outlives that, with any grade that it is sending.
export default function ({ parentElement, data }) {
  if (window.readerPage && window.readerPage.settings.key !== data.key) location.reload();
  window.readerPage ??= new ReaderPage(data);
  if (window.readerPage.root.parentNode !== parentElement) parentElement.append(window.readerPage.root);
}
