// The shapes of the API's answers, as far as the page reads them. docs/openapi.yaml has all.

/**
 * @typedef {object} Summary
 * @property {string} type
 * @property {string} unit
 * @property {boolean} averaged
 * @property {boolean} empty
 * @property {number} total
 * @property {number} whole what shares are of
 * @property {number} covered the nanoseconds that its profiles cover
 * @property {number} margin of an estimate, in percentage points
 * @property {boolean} history whether some of it comes from summaries whose samples are gone
 * @property {number} profiles
 * @property {string} from Unix nanoseconds
 * @property {string} to
 * @property {string[]} notes
 */

/**
 * @typedef {object} Origin
 * @property {string | null} [file]
 * @property {number | null} [line]
 * @property {string | null} [binary]
 * @property {string | null} [frame_type]
 */

/** @typedef {Origin & {name: string, inlined?: boolean}} Frame */

/**
 * @typedef {object} Nodes
 * @property {number[]} depth
 * @property {number[]} frame
 * @property {number[]} self
 * @property {number[]} total
 * @property {number[]} [base_self]
 * @property {number[]} [base_total]
 */

/** @typedef {{base?: Summary, per?: string, scale?: number}} Sides `scale` applies to the base */

/** @typedef {Summary & Sides & {frames: Frame[], nodes: Nodes}} TreeReport */

/**
 * @typedef {object} Costs
 * @property {string} function
 * @property {number} self
 * @property {number} total
 * @property {number} [base_self]
 * @property {number} [base_total]
 * @property {boolean} [significant]
 * @property {"caller" | "self" | "callee"} [relation]
 */

/** @typedef {Summary & Sides & {rows: (Costs & Origin)[], row_count: number, total_change?: number, significant?: boolean}} TopReport */

/** @typedef {Record<string, string | number | null>} GroupRow of `top` by attributes */
/** @typedef {{values: (string | null)[], other: boolean, total: number, points: number[]}} Series */
/** @typedef {Summary & {bucket_covered: number[], start: string, step: number, buckets: number, timestamps: boolean, by: string[], series: Series[]}} TimelineReport */
/** @typedef {Summary & {start: string, step: number, rows_per_column: number, untimed: number, columns: number[][]}} HeatmapReport */
/** @typedef {{name: string, unit: string, sample_type: string, default: boolean}} TypeRow */
/** @typedef {{binary: string, build_id: string, share: number, reason: string, command: string}} MissingRow */
/** @typedef {{columns: string[], rows: Record<string, string | number | bigint | null>[], truncated: boolean}} SqlResult */

/**
 * @typedef {object} Sender
 * @property {string} peer
 * @property {string} transport
 * @property {string | null} host
 * @property {string | null} service
 * @property {number} last_seen
 * @property {number} profiles
 * @property {number} refused_requests
 */

/** @typedef {{time: number, count: number, peer: string, transport: string, message: string}} Rejection */

/** @typedef {{line: number | null, text: string | null, self: number, total: number, file: string | null, url: string | null}} SourceLine */
/** @typedef {{time: number, service_name: string, environment: string | null, base_version: string | null, version: string | null}} Deploy */
/** @typedef {Deploy & {id: string, kind: string, function: string, type: string, change: string, stack: string, dismissed: boolean, link: string}} Finding */

/**
 * @typedef {object} Target
 * @property {string} url
 * @property {string} service
 * @property {boolean} up
 * @property {number | null} last_success
 * @property {string | null} failure
 * @property {number} profiles
 */

/**
 * @typedef {object} Status
 * @property {number} profiles
 * @property {number} samples
 * @property {number} file_bytes
 * @property {number} wal_bytes
 * @property {number} disk_free_bytes
 * @property {number} now Unix nanoseconds, as are the other times
 * @property {number | null} earliest
 * @property {number | null} latest
 * @property {number | null} history_earliest
 * @property {number | null} history_latest
 * @property {number} unsummarized_samples
 * @property {{grpc: string, tls: boolean, send_needs_token: boolean, sql_max_rows: number | null, rights: string[]}} server
 * @property {{targets: number, down: number, discovery_failure: string | null, rows: Target[]}} [scrape]
 * @property {string[]} warnings
 * @property {Sender[]} senders
 * @property {Rejection[]} rejections
 * @property {string} [banner]
 */

/**
 * @typedef {{
 *   top: TopReport,
 *   callers: TopReport,
 *   diff: TopReport,
 *   tree: TreeReport,
 *   "diff-tree": TreeReport,
 *   timeline: TimelineReport,
 *   heatmap: HeatmapReport,
 *   types: Summary & {rows: TypeRow[]},
 *   profiles: Summary,
 *   status: Status,
 *   progress: {reading: string, count: number},
 *   source: Summary & {rows: SourceLine[]},
 *   findings: {rows: Finding[], row_count: number},
 *   deploys: {rows: Deploy[]},
 *   attributes: {rows: {key: string}[]},
 *   values: {rows: {value: string}[]},
 *   "symbols/missing": {rows: MissingRow[]},
 * }} Reports
 */

export {};
