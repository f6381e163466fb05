// The JSON that the page exchanges with the server (api.py and session.py). Only the type checker reads this file.

type Verdict = "confirmed" | "rejected" | "unsure";
type Span = [start: number, end: number];
type Band = [low_hz: number, high_hz: number, speed: number];

/** The survey, and the values that the filters can take. */
interface Overview {
  name: string;
  reviewer: string;
  classes: [label: string, detections: number][];
  labels: string[];
  /** The model's own classes. */
  scored: string[];
  sites: string[];
  /** The first and last day, or nothing if no recording has a date. */
  days: string[];
  clusters: string[];
  /** How many sounds the list to review has. */
  listed: number;
  floor: number;
  /** How many items a full page has. */
  page: number;
}

/** The box that a reviewer drew. */
interface DrawnBox {
  box_start_s: number | null;
  box_end_s: number | null;
  low_hz: number | null;
  high_hz: number | null;
}

/** A detection or a listed sound, with its current verdict. */
interface Item extends DrawnBox {
  id: number;
  path: string;
  channel: number | null;
  start_s: number;
  end_s: number;
  /** The band of the scan's box. */
  found_hz: [number | null, number | null];
  label: string;
  score: number | null;
  site: string;
  time: string;
  /** Whether `time` is local, and not by the recorder's clock. */
  local: boolean;
  /** The time span of each zoom level. */
  views: Span[];
  bands: [model: Band, whole: Band];
  verdict: Verdict | "";
  relabel: string;
  reviewer: string;
  /** Set by the page if the picture fails to load. */
  unreadable?: boolean;
  /** Set by the page, to keep a prefetched picture in the browser's cache. */
  preloaded?: HTMLImageElement;
}

/** A box on a spectrogram, in seconds and hertz. Without a band, `low` and `high` are null. */
interface Box {
  start: number;
  end: number;
  low: number | null;
  high: number | null;
}

type QueueFilter = { queue: string } & Partial<Record<"label" | "site" | "cluster" | "first_day" | "last_day", string>>;

interface Page {
  items: Item[];
  /** How many items the queue holds, counting these. */
  left: number;
}

interface KnownEstimate {
  threshold: number;
  precision: number;
  low: number;
  high: number;
  checked: number;
  detections: number;
}

type Estimate = KnownEstimate | (Pick<KnownEstimate, "threshold" | "checked" | "detections"> & { precision: null });

interface Progress {
  label: string;
  counts: Record<Verdict, number>;
  scan_threshold: number;
  now: Estimate;
  curve: Estimate[];
  likely: Estimate | null;
  surely: Estimate | null;
}

/** The request and response of each endpoint under api/. */
interface Endpoints {
  overview: { request: Record<string, never>; response: Overview };
  page: { request: { choice: QueueFilter; skip: number[] }; response: Page };
  items: { request: { ids: number[] }; response: Item[] };
  verdicts: {
    request: DrawnBox & { ids: number[]; queue: string; verdict: Verdict; relabel: string };
    response: number[];
  };
  undo: { request: { ids: number[] }; response: null };
  progress: { request: { label: string; precision: number }; response: Progress };
  threshold: { request: { label: string; threshold: number | null }; response: null };
}
