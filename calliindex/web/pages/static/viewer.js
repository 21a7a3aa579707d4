// Deep zoom. The boxes stay in the page's own SVG, which is laid over the picture.
const ZOOM_STEP = 1.5;
const MOST_ZOOM = 4; // Screen pixels for one of the picture's.
const SCROLL = 3; // A picture this many times as long as it is broad opens at its beginning.
const SURROUNDINGS = 5; // A character is shown in a view so many times its size.
const SLIP = { touch: 8, other: 3 }; // Screen pixels that a pointer may move in a mere click.
const SVG = "http://www.w3.org/2000/svg";

const { OpenSeadragon } = window;

// While it finds this inert element, OpenSeadragon adds no inline style, which our policy forbids.
const inert = document.head.appendChild(document.createElementNS(null, "style"));
inert.toggleAttribute("data-openseadragon-mobile-css");

/** The one viewer of a `figure.viewer`. With a password in the address, this module is loaded twice. */
export function viewerOf(figure) {
  return (figure.viewer ??= new Viewer(figure));
}

export function boxOf(rect) {
  return ["x", "y", "width", "height"].map((name) => Number(rect.getAttribute(name)));
}

export function holds([x, y, width, height], [px, py]) {
  return px >= x && px <= x + width && py >= y && py <= y + height;
}

export function placeBox(rect, [x, y, width, height]) {
  for (const [name, value] of Object.entries({ x, y, width, height })) rect.setAttribute(name, value);
}

/**
 * It sends `pick` for a click, with the box that was hit if any, `view` whenever it moves,
 * and `drawn` when drawing ends, with a box or without.
 */
class Viewer extends EventTarget {
  /** Given where a drag starts, it may take the drag over by returning `{move, end, cancel}`. */
  grab = null;

  constructor(figure) {
    super();
    this.figure = figure;
    this.width = Number(figure.dataset.width);
    this.height = Number(figure.dataset.height);
    this.stage = figure.querySelector(".stage");
    this.overlay = figure.querySelector(".overlay");
    const { tiles } = figure.dataset;
    const picture = this.overlay.querySelector("image");
    picture?.remove();
    this.dragon = OpenSeadragon({
      element: this.stage,
      tileSources: tiles ? JSON.parse(tiles) : { type: "image", url: picture.getAttribute("href") },
      drawer: "canvas",
      showNavigationControl: false,
      maxZoomPixelRatio: Math.max(MOST_ZOOM, 1000 / Math.max(this.width, this.height)),
      minZoomImageRatio: 0.8,
      visibilityRatio: 0.9,
      animationTime: matchMedia("(prefers-reduced-motion: reduce)").matches ? 0 : 0.4,
      timeout: 180_000, // A very large page is decoded for its first tile.
      tileRetryMax: 2,
      gestureSettingsMouse: { clickToZoom: false, dblClickToZoom: true },
      showNavigator: this.width > SCROLL * this.height,
      navigatorPosition: "BOTTOM_RIGHT",
      navigatorAutoFade: false,
      navigatorWidth: this.stage.clientWidth / 2,
      navigatorHeight: 40,
    });
    const { canvas } = this.dragon;
    canvas.append(this.overlay);
    canvas.role = "group";
    canvas.ariaLabel = "Picture. Plus and minus zoom, and the arrow keys move it.";
    this.opened = new Promise((resolve) => this.dragon.addOnceHandler("open", resolve));
    this.opened.then(() => this.#open());
    this.dragon.addHandler("tile-load-failed", () => this.#say("Part of the picture did not load."));
    this.dragon.addHandler("tile-loaded", () => this.#say(""));
    this.#listen();
  }

  /** Screen pixels for one of the picture's. */
  get scale() {
    return this.stage.clientWidth / (this.dragon.viewport.getBoundsNoRotate(true).width * this.width);
  }

  /** What is in view, in the picture's pixels. */
  get view() {
    const { x, y, width, height } = this.dragon.viewport.getBounds(true).getBoundingBox();
    return [x, y, width, height].map((value) => value * this.width);
  }

  /** Bring a box to the middle. With `near`, also close enough to read. */
  async show([x, y, width, height], near = false) {
    await this.opened;
    const { viewport } = this.dragon;
    const [left, top, across, down] = this.view;
    const middle = new OpenSeadragon.Point(x + width / 2, y + height / 2).divide(this.width);
    const side = SURROUNDINGS * Math.max(width, height);
    if (near && side < Math.min(across, down)) {
      viewport.zoomTo((viewport.getZoom() * Math.min(across, down)) / side, null, true);
    } else if (x >= left && y >= top && x + width <= left + across && y + height <= top + down) {
      return;
    }
    viewport.panTo(middle, near).applyConstraints(near);
  }

  /** Let the next drag draw a box, which is passed to `done`. */
  draw(done) {
    this.stopDrawing?.();
    const before = this.grab;
    this.figure.classList.add("drawing");
    this.stopDrawing = () => {
      this.figure.classList.remove("drawing");
      this.grab = before;
      this.stopDrawing = null;
      this.dispatchEvent(new Event("drawn"));
    };
    this.grab = (start) => {
      const rect = this.overlay.appendChild(document.createElementNS(SVG, "rect"));
      rect.classList.add("drawn");
      return {
        move: (point) => placeBox(rect, this.boxBetween(start, point)),
        cancel: () => rect.remove(),
        end: (point) => {
          rect.remove();
          this.stopDrawing?.();
          done(this.boxBetween(start, point));
        },
      };
    };
  }

  /** In whole pixels, within the picture and never empty. */
  boxBetween(one, other) {
    const [[x, width], [y, height]] = [this.width, this.height].map((most, axis) => {
      const ends = [one[axis], other[axis]].map((at) => Math.round(Math.max(0, Math.min(at, most))));
      const from = Math.min(...ends, most - 1);
      return [from, Math.max(1, Math.max(...ends) - from)];
    });
    return [x, y, width, height];
  }

  /** The smallest of the overlay's boxes that holds a point. */
  boxAt(point) {
    const area = (rect) => boxOf(rect)[2] * boxOf(rect)[3];
    const hit = [...this.overlay.querySelectorAll(".boxes rect")].filter((rect) => holds(boxOf(rect), point));
    return hit.sort((a, b) => area(a) - area(b))[0] ?? null;
  }

  #open() {
    const { viewport } = this.dragon;
    const [shape, stage] = [this.width / this.height, viewport.getAspectRatio()];
    const quarters = Math.round(this.figure.dataset.turn / 90) % 4;
    if (quarters) {
      this.#rotate(-quarters);
    } else if (shape > SCROLL && shape > stage) {
      const across = stage / shape; // Writing begins at the top right.
      viewport.fitBounds(new OpenSeadragon.Rect(1 - across, 0, across, 1 / shape), true);
    } else if (1 / shape > 2 * SCROLL) {
      viewport.fitBounds(new OpenSeadragon.Rect(-0.5, 0, 2, 2 / stage), true);
    }
    const follow = () => {
      this.overlay.setAttribute("viewBox", this.view.join(" "));
      this.dispatchEvent(new Event("view"));
    };
    for (const name of ["update-viewport", "after-resize"]) this.dragon.addHandler(name, follow);
    follow();
    this.figure.classList.add("open");
  }

  /** Clockwise. Only the view turns: a box keeps its numbers. */
  #rotate(quarters) {
    const { viewport } = this.dragon;
    const degrees = (viewport.getRotation() + 90 * quarters + 360) % 360;
    this.overlay.style.rotate = `${degrees}deg`;
    this.figure.classList.toggle("sideways", degrees % 180 !== 0);
    viewport.setRotation(degrees, true).goHome(true);
  }

  #pointOf({ position }) {
    const { x, y } = this.dragon.viewport.pointFromPixel(position, true);
    return [x * this.width, y * this.width];
  }

  #listen() {
    const on = (name, handler) => this.dragon.addHandler(`canvas-${name}`, handler);
    let press = {}; // Its `drag` is a grab's, and `isGrabbed` outlasts that.
    const cancel = () => {
      press.drag?.cancel();
      Object.assign(press, { drag: null, isDragged: true });
    };
    on("press", (event) => {
      cancel(); // The system may have taken the last touch away.
      press = { at: event.position, start: this.#pointOf(event) };
    });
    on("drag", (event) => {
      if (!press.isDragged && event.position.distanceTo(press.at) > (SLIP[event.pointerType] ?? SLIP.other)) {
        const drag = this.grab?.(press.start);
        Object.assign(press, { drag, isDragged: true, isGrabbed: Boolean(drag) });
      }
      event.preventDefaultAction = !press.isDragged || Boolean(press.drag);
      press.drag?.move(this.#pointOf(event));
    });
    on("pinch", cancel); // Its first finger was not meant to draw or move anything.
    on("release", (event) => {
      press.drag?.end(this.#pointOf(event));
      press.drag = null;
    });
    on("drag-end", (event) => (event.preventDefaultAction = Boolean(press.isGrabbed))); // No gliding on.
    on("click", (event) => {
      if (press.isDragged) return;
      const point = this.#pointOf(event);
      const detail = { point, rect: this.boxAt(point), adds: event.shift };
      this.dispatchEvent(new CustomEvent("pick", { detail }));
    });
    // Its own keys would turn and flip the picture under the boxes.
    on("key", (event) => (event.preventDefaultAction = !event.originalEvent.key.startsWith("Arrow")));

    const factors = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP, 0: 0 };
    const zoom = (factor) => {
      const { viewport } = this.dragon;
      if (factor) viewport.zoomBy(factor).applyConstraints();
      else viewport.goHome();
    };
    for (const button of this.figure.querySelectorAll("[data-zoom]")) {
      button.addEventListener("click", () => zoom(factors[button.dataset.zoom]));
    }
    this.figure.querySelector("[data-rotate]").addEventListener("click", () => this.#rotate(1));
    this.stage.addEventListener("keydown", (event) => {
      if (!(event.ctrlKey || event.metaKey) && event.key in factors) zoom(factors[event.key]);
    });
    document.addEventListener("keydown", ({ key }) => {
      if (key !== "Escape") return;
      cancel();
      this.stopDrawing?.();
    });
  }

  #say(words) {
    this.figure.querySelector(".trouble").textContent = words;
  }
}

document.querySelectorAll(".viewer").forEach(viewerOf);
