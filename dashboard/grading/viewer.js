// One photograph in two panes, whole and enlarged, each of which can be zoomed and dragged.

const TAP_PIXELS = 6;
const SMALLEST_VIEW = 1 / 40; // of the photograph's longer side
const BRIGHTER_GAMMA = 0.65;
const RED_FREE_PEAK = 240;
const LARGEST_GAIN = 2.5;

// The green channel alone is dim, so it is scaled until its brightest part is nearly white.
function redFreeGain(bitmap, side = 96) {
  const context = Object.assign(document.createElement("canvas"), { width: side, height: side }).getContext("2d");
  context.drawImage(bitmap, 0, 0, side, side);
  const greens = context.getImageData(0, 0, side, side).data.filter((_, place) => place % 4 === 1);
  return Math.min(Math.max(RED_FREE_PEAK / Math.max(...greens), 1), LARGEST_GAIN);
}

class Pane {
  constructor(canvas, onChange, onTap) {
    Object.assign(this, { canvas, onChange, onTap, bitmap: null, pointers: new Map() });
    canvas.onwheel = (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 5 : 1); // Ctrl: a trackpad's pinch
      this.zoom(Math.exp(-pixels / 500), event.offsetX, event.offsetY);
    };
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.travelled = this.pointers.size ? Infinity : 0;
      this.pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    };
    canvas.onpointermove = (event) => this.drag(event);
    canvas.onpointercancel = (event) => this.pointers.delete(event.pointerId);
    canvas.onpointerup = (event) => {
      if (this.pointers.delete(event.pointerId) && this.bitmap && this.travelled < TAP_PIXELS) {
        this.onTap?.(...this.inPhotograph(event.offsetX, event.offsetY));
      }
    };
  }

  get scale() {
    return Math.min(this.canvas.clientWidth / this.width, this.canvas.clientHeight / this.height);
  }

  inPhotograph(left, top) {
    const { clientWidth, clientHeight } = this.canvas;
    return [this.x + (left - clientWidth / 2) / this.scale, this.y + (top - clientHeight / 2) / this.scale];
  }

  moveTo(x, y) {
    this.x = Math.min(Math.max(x, 0), this.bitmap.width);
    this.y = Math.min(Math.max(y, 0), this.bitmap.height);
    this.onChange();
  }

  // The place under (left, top) stays where it is.
  zoom(factor, left = this.canvas.clientWidth / 2, top = this.canvas.clientHeight / 2) {
    if (!this.bitmap) return;
    const share = Math.max(this.width, this.height) / Math.max(this.bitmap.width, this.bitmap.height);
    factor = Math.min(Math.max(factor, share), share / SMALLEST_VIEW);
    const [x, y] = this.inPhotograph(left, top);
    this.width /= factor;
    this.height /= factor;
    this.moveTo(x + (this.x - x) / factor, y + (this.y - y) / factor);
  }

  drag({ pointerId, offsetX, offsetY }) {
    if (!this.bitmap || !this.pointers.has(pointerId)) return;
    const [left, top] = this.pointers.get(pointerId);
    const other = [...this.pointers].find(([id]) => id !== pointerId)?.[1];
    this.pointers.set(pointerId, [offsetX, offsetY]);
    this.travelled += Math.hypot(offsetX - left, offsetY - top);
    if (other) {
      const before = Math.hypot(left - other[0], top - other[1]) || 1;
      this.zoom(Math.hypot(offsetX - other[0], offsetY - other[1]) / before, ...other);
    } else if (this.travelled >= TAP_PIXELS) {
      this.moveTo(this.x - (offsetX - left) / this.scale, this.y - (offsetY - top) / this.scale);
    }
  }

  draw(rendered) {
    const { canvas } = this;
    [canvas.width, canvas.height] = this.pixels;
    if (rendered?.width && rendered.height) canvas.getContext("2d").drawImage(rendered, 0, 0);
  }

  get pixels() {
    return [this.canvas.clientWidth, this.canvas.clientHeight].map((length) => Math.round(length * devicePixelRatio));
  }
}

// A view of a picture on a canvas of its own. The latest one for each pane is kept with the picture.
function render(picture, pane, { x, y, width, height }, { redFree, brighter }) {
  const [across, down] = pane.pixels;
  const settings = String([x, y, width, height, across, down, redFree, brighter]);
  const kept = ((picture.rendered ??= {})[pane.canvas.id] ??= { canvas: document.createElement("canvas") });
  if (kept.settings === settings || !across || !down) return kept.canvas;
  kept.settings = settings;
  const context = Object.assign(kept.canvas, { width: across, height: down }).getContext("2d");
  const scale = Math.min(across / width, down / height);
  context.imageSmoothingQuality = "high";
  context.setTransform(scale, 0, 0, scale, across / 2 - x * scale, down / 2 - y * scale);
  context.drawImage(picture.bitmap, 0, 0);
  if (redFree || brighter) {
    const gain = redFree ? (picture.gain ??= redFreeGain(picture.bitmap)) : 1;
    retone(context, redFree, gain, brighter ? BRIGHTER_GAMMA : 1);
  } else {
    context.getImageData(0, 0, 1, 1); // A canvas puts off its drawing until it is read.
  }
  return kept.canvas;
}

// A tablet allows little memory for pictures, and collects it late.
function freePicture({ bitmap, rendered = {} }) {
  bitmap.close();
  for (const { canvas } of Object.values(rendered)) canvas.width = canvas.height = 0;
}

// By hand, since Safari on a tablet has no canvas filters.
function retone(context, redFree, gain, gamma) {
  const tones = Uint8ClampedArray.from({ length: 256 }, (_, level) => 255 * ((gain * level) / 255) ** gamma);
  const image = context.getImageData(0, 0, context.canvas.width, context.canvas.height);
  const levels = image.data;
  for (let red = 0; red < levels.length; red += 4) {
    const green = (levels[red + 1] = tones[levels[red + 1]]);
    levels[red] = redFree ? green : tones[levels[red]];
    levels[red + 2] = redFree ? green : tones[levels[red + 2]];
  }
  context.putImageData(image, 0, 0);
}

class Viewer {
  constructor(wholeCanvas, discCanvas) {
    const redraw = () => (this.nextFrame ??= requestAnimationFrame(() => this.draw()));
    this.disc = new Pane(discCanvas, redraw);
    this.whole = new Pane(wholeCanvas, redraw, (x, y) => this.disc.moveTo(x, y));
    new ResizeObserver(redraw).observe(wholeCanvas);
  }

  // Each pane with its view: at least `width` by `height` of the photograph's pixels, around (x, y).
  firstViews({ bitmap: { width, height }, discView: [x, y, side] }) {
    return [
      [this.whole, { x: width / 2, y: height / 2, width, height }],
      [this.disc, { x, y, width: side, height: side }],
    ];
  }

  // Does the slow part of `show` ahead of time.
  prepare(picture) {
    for (const [pane, view] of this.firstViews(picture)) render(picture, pane, view, this);
  }

  // Also resets the zoom. With no picture, both panes are empty.
  show(picture) {
    this.picture = picture;
    this.whole.bitmap = this.disc.bitmap = picture?.bitmap;
    if (picture) for (const [pane, view] of this.firstViews(picture)) Object.assign(pane, view);
    this.draw();
  }

  draw() {
    this.nextFrame = null;
    for (const pane of [this.whole, this.disc]) pane.draw(this.picture && render(this.picture, pane, pane, this));
  }
}
