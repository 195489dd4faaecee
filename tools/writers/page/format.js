// Figures as people read them.

/** @type {(part: number, whole: number) => string} */
export const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(ns: number) => string} */
export const duration = (ns) => {
  const seconds = Math.round(ns / 1e9);
  if (seconds >= 3600) return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
  if (seconds >= 120) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  if (ns >= 999.5e6) return `${+(ns / 1e9).toPrecision(3)} s`;
  return ns >= 999.5e3 || !ns ? `${+(ns / 1e6).toPrecision(3)} ms` : `${+(ns / 1e3).toPrecision(3)} µs`;
};

/** @type {(unixMs: number) => string} */
export const date = (unixMs) => {
  const time = new Date(unixMs);
  return Number.isNaN(time.getTime()) ? "" : `${time.toISOString().replace("T", " ").slice(0, -5)} UTC`;
};

/** @type {(path: string) => string} */
export const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

/** @type {(parts: (string | false | undefined | 0)[]) => string} */
export const dotted = (parts) => parts.filter(Boolean).join(" · ");
