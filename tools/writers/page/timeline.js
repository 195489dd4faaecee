// The timeline: a row for each thread, coloured by state, on which a range is dragged.

const ROWS_MAX = 200;
const ROW_PIXELS = 18;
const DRAG_PIXELS_MIN = 3;

/** @type {(state: number) => string} */
const stateColour = (state) => `hsl(${STATES[state].hue} ${STATES[state].saturation}% 56%)`;

class Timeline {
  /**
   * @param {number[]} threads in the order to show them
   * @param {(thread: number) => void} onThread
   * @param {(from: number, to: number) => void} onRange
   */
  constructor(threads, onThread, onRange) {
    /** @type {Map<number, {button: HTMLElement, canvas: HTMLCanvasElement}>} */
    this.rows = new Map();
    for (const thread of threads.slice(0, ROWS_MAX)) {
      const row = add(byId("rows"), "div");
      const button = add(row, "button", threadTitle(thread));
      row.className = "row";
      button.addEventListener("click", () => onThread(thread));
      this.rows.set(thread, { button, canvas: add(row, "canvas") });
    }
    if (threads.length > ROWS_MAX)
      byId("timeline-hint").append(` These are the ${ROWS_MAX} busiest; the Thread menu has all.`);
    this.followDrags(onRange);
  }

  /** @param {(from: number, to: number) => void} onRange */
  followDrags(onRange) {
    const lane = byId("lane");
    /** @type {(x: number) => number} */
    const timeAt = (x) => {
      const { left, width } = lane.getBoundingClientRect();
      return Math.min(Math.max((x - left) / width, 0), 1) * profile.duration;
    };
    lane.addEventListener("pointerdown", (down) => {
      /** @type {(event: PointerEvent) => [number, number]} */
      const rangeTo = ({ clientX }) =>
        Math.abs(clientX - down.clientX) < DRAG_PIXELS_MIN
          ? [0, profile.duration]
          : [timeAt(Math.min(down.clientX, clientX)), timeAt(Math.max(down.clientX, clientX))];
      down.preventDefault();
      lane.setPointerCapture(down.pointerId);
      lane.onpointermove = (event) => this.showRange(...rangeTo(event));
      lane.onpointerup = (event) => onRange(...rangeTo(event));
      lane.onlostpointercapture = () => (lane.onpointermove = lane.onpointerup = null);
    });
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  showRange(from, to) {
    const range = byId("range");
    const end = Math.min(to, profile.duration);
    range.hidden = field("whole").disabled = from <= 0 && to >= profile.duration;
    range.style.left = `${(100 * from) / profile.duration}%`;
    range.style.width = `${(100 * Math.max(end - from, 0)) / profile.duration}%`;
  }

  /** @param {?number} chosen */
  showThread(chosen) {
    for (const [thread, { button }] of this.rows) button.setAttribute("aria-pressed", `${thread === chosen}`);
  }

  /**
   * For each row, how much of each pixel column each state covers.
   * @param {number} width
   * @returns {Map<number, Float32Array>}
   */
  measure(width) {
    const { samples, events } = profile;
    const scale = width / profile.duration;
    const cover = new Map([...this.rows.keys()].map((id) => [id, new Float32Array(width * STATES.length)]));
    for (let at = 0; at < samples.length; at += SAMPLE_FIELDS) {
      const columns = cover.get(samples[at + THREAD]);
      const start = samples[at + TIME] * scale;
      const end = Math.min(start + samples[at + COUNT] * events[samples[at + EVENT]].step * scale, width);
      for (let x = Math.floor(start); columns && x < end; x++)
        columns[x * STATES.length + samples[at + STATE]] += Math.min(end, x + 1) - Math.max(start, x);
    }
    return cover;
  }

  draw() {
    const width = Math.max(byId("lane").clientWidth, 1);
    const cover = this.measure(width);
    for (const [thread, { canvas }] of this.rows) {
      const columns = cover.get(thread) ?? new Float32Array();
      const filled = new Float32Array(width);
      Object.assign(canvas, { width, height: ROW_PIXELS });
      const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
      STATES.forEach((_, state) => {
        pen.fillStyle = stateColour(state);
        for (let x = 0; x < width; x++) {
          const share = columns[x * STATES.length + state];
          if (!share) continue;
          const height = Math.max(share * ROW_PIXELS, 1); // so that a lone sample shows
          filled[x] += height;
          pen.fillRect(x, ROW_PIXELS - filled[x], 1, height);
        }
      });
    }
    this.drawAxis(width);
  }

  /** @param {number} width */
  drawAxis(width) {
    const rough = Math.max((profile.duration * 90) / width, 1000);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
    byId("axis").replaceChildren();
    for (let time = 0; time + step / 2 < profile.duration; time += step)
      add(byId("axis"), "span", duration(time)).style.left = `${(width * time) / profile.duration}px`;
  }
}
