// The shapes of the API's answers, as far as the page reads them. server/api/openapi.json has all.

/**
 * @typedef {object} Summary
 * @property {string} type
 * @property {string} unit
 * @property {boolean} averaged
 * @property {boolean} empty
 * @property {number} total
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

/** @typedef {Summary & {base?: Summary, frames: Frame[], nodes: Nodes}} TreeReport */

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

/** @typedef {Summary & {base?: Summary, rows: (Costs & Origin)[]}} TopReport */

/** @typedef {{values: (string | null)[], other: boolean, total: number, points: number[]}} Series */
/** @typedef {Summary & {start: string, step: number, buckets: number, by: string[], series: Series[]}} TimelineReport */
/** @typedef {Summary & {start: string, step: number, rows_per_column: number, columns: number[][]}} HeatmapReport */
/** @typedef {{name: string, unit: string, sample_type: string, default: boolean}} TypeRow */
/** @typedef {{binary: string, build_id: string, share: number, reason: string, command: string}} MissingRow */
/** @typedef {{columns: string[], rows: Record<string, string | number | bigint | null>[], truncated: boolean}} SqlResult */

/**
 * @typedef {object} Status
 * @property {string} version
 * @property {string} [banner]
 * @property {string} now Unix nanoseconds, as are the other times
 * @property {string} grpc
 * @property {boolean} tls
 * @property {boolean} send_needs_token
 * @property {{profiles: number, samples: number, bytes: number, earliest: string, latest: string}} store
 * @property {{peer: string, transport: string, requests: number, profiles: number, last_seen: string}[]} senders
 * @property {{time: string, peer: string, transport: string, message: string}[]} rejections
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
 *   attributes: {rows: {key: string}[]},
 *   values: {rows: {value: string}[]},
 *   "symbols/missing": {rows: MissingRow[]},
 * }} Reports
 */

export {};
