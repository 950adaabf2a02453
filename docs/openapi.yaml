openapi: 3.1.0
info:
  title: profstore
  version: "1"
  description: |
    Queries, exports, uploads and SQL. In a parameter's name, `_` may stand for `-`.
    Values in a report are in its `unit`. Times are Unix nanoseconds.
servers:
  - url: /api/v1
security: [{ bearer: [] }, { basic: [] }, {}]

paths:
  /top:
    get:
      operationId: top
      summary: Functions, or values of attributes, by cost
      parameters:
        - $ref: "#/components/parameters/selection"
        - $ref: "#/components/parameters/frames"
        - $ref: "#/components/parameters/by"
        - $ref: "#/components/parameters/sort"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The heaviest first; 20 rows by default.
          content:
            text/csv: {}
            text/plain: {}
            application/json:
              schema:
                $ref: "#/components/schemas/Table"
                unevaluatedProperties: false
                properties:
                  rows:
                    items:
                      oneOf:
                        - { $ref: "#/components/schemas/Function", unevaluatedProperties: false }
                        - $ref: "#/components/schemas/Group"
        default: { $ref: "#/components/responses/Refusal" }

  /callers:
    get:
      operationId: callers
      summary: A function with its callers and callees
      parameters:
        - { name: function, in: query, required: true, schema: { type: string }, example: serve }
        - $ref: "#/components/parameters/selection"
        - $ref: "#/components/parameters/frames"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The `total` of a caller or callee is what passes through that call.
          content:
            text/csv: {}
            text/plain: {}
            application/json:
              schema:
                $ref: "#/components/schemas/Table"
                unevaluatedProperties: false
                properties:
                  rows:
                    items:
                      $ref: "#/components/schemas/Function"
                      unevaluatedProperties: false
                      properties:
                        relation: { enum: [caller, self, callee] }
        default: { $ref: "#/components/responses/Refusal" }

  /source:
    get:
      operationId: source
      summary: A function's source text, with what each line costs
      parameters:
        - { name: function, in: query, required: true, schema: { type: string }, example: serve }
        - $ref: "#/components/parameters/selection"
        - { name: raw-names, in: query, schema: { type: boolean }, example: true }
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: >-
            `text` is null where the server has none, and the notes say why. `line` is null for
            samples whose frames have no line.
          content:
            text/csv: {}
            text/plain: {}
            application/json:
              schema:
                $ref: "#/components/schemas/Table"
                unevaluatedProperties: false
                properties:
                  rows:
                    items:
                      additionalProperties: false
                      required: [line, text, self, total]
                      properties:
                        line: { type: [integer, "null"] }
                        text: { type: [string, "null"] }
                        self: { type: integer }
                        total: { type: integer }
                        self_percent: { type: number }
                        total_percent: { type: number }
                        file: { type: [string, "null"] }
                        url: { type: [string, "null"], description: The line in its repository. }
        default: { $ref: "#/components/responses/Refusal" }

  /diff:
    get:
      operationId: diff
      summary: What changed from a base selection
      parameters:
        - $ref: "#/components/parameters/selection"
        - $ref: "#/components/parameters/base"
        - $ref: "#/components/parameters/frames"
        - $ref: "#/components/parameters/by"
        - $ref: "#/components/parameters/sort"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/per"
        - $ref: "#/components/parameters/normalize"
        - name: fail-over
          in: query
          description: Sets `failure` if a cost grew significantly, and by more points than this.
          schema: { type: number }
          example: 5
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The largest change first; 20 rows by default.
          content:
            text/csv: {}
            text/plain: {}
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Table"
                  - $ref: "#/components/schemas/Comparison"
                unevaluatedProperties: false
                required: [total_change, total_points, significant, failure]
                properties:
                  total_change: { type: integer, description: "Of the whole, as in a row." }
                  total_points: { type: number }
                  significant: { type: boolean }
                  failure: { type: [string, "null"] }
                  rows: { items: { $ref: "#/components/schemas/Change" } }
        default: { $ref: "#/components/responses/Refusal" }

  /tree:
    get:
      operationId: tree
      summary: The call tree
      parameters:
        - $ref: "#/components/parameters/selection"
        - $ref: "#/components/parameters/frames"
        - $ref: "#/components/parameters/tree"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: A node's total is its self and its children's totals.
          content:
            text/csv: {}
            text/plain: {}
            application/json:
              schema: { $ref: "#/components/schemas/Tree", unevaluatedProperties: false }
        default: { $ref: "#/components/responses/Refusal" }

  /diff-tree:
    get:
      operationId: diffTree
      summary: The call tree of two selections
      parameters:
        - $ref: "#/components/parameters/selection"
        - $ref: "#/components/parameters/base"
        - $ref: "#/components/parameters/frames"
        - $ref: "#/components/parameters/tree"
        - $ref: "#/components/parameters/per"
        - $ref: "#/components/parameters/normalize"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: It keeps the nodes that are heavy on either side. They are not scaled.
          content:
            text/csv: {}
            text/plain: {}
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Tree"
                  - $ref: "#/components/schemas/Comparison"
                unevaluatedProperties: false
                properties:
                  nodes: { required: [base_self, base_total] }
        default: { $ref: "#/components/responses/Refusal" }

  /folded:
    get:
      operationId: folded
      summary: Each distinct stack, as `root;...;leaf`
      parameters:
        - $ref: "#/components/parameters/selection"
        - $ref: "#/components/parameters/frames"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: Sorted by frame.
          content:
            text/csv: {}
            text/plain: {}
            application/json:
              schema:
                $ref: "#/components/schemas/Table"
                unevaluatedProperties: false
                properties:
                  rows:
                    items:
                      additionalProperties: false
                      properties:
                        folded: { type: [string, "null"] }
                        value: { type: integer }
        default: { $ref: "#/components/responses/Refusal" }

  /timeline:
    get:
      operationId: timeline
      summary: Cost over time
      parameters:
        - $ref: "#/components/parameters/selection"
        - $ref: "#/components/parameters/frames"
        - $ref: "#/components/parameters/function"
        - $ref: "#/components/parameters/by"
        - $ref: "#/components/parameters/limit"
        - name: step
          in: query
          description: The width of a bucket. By default it is a round one that suits the range.
          schema: { type: string }
          example: 10s
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The heaviest series first; 50 by default, and one for all others.
          content:
            text/csv: {}
            text/plain: {}
            application/json:
              schema:
                $ref: "#/components/schemas/Summary"
                unevaluatedProperties: false
                required: [start, step, buckets, by, series]
                properties:
                  start: { $ref: "#/components/schemas/Time" }
                  step: { type: integer }
                  buckets: { type: integer }
                  bucket_covered:
                    $ref: "#/components/schemas/Integers"
                    description: The nanoseconds that each bucket's values were measured in.
                  timestamps: { type: boolean, description: Some events have times of their own. }
                  by: { $ref: "#/components/schemas/Strings" }
                  series:
                    type: array
                    items:
                      additionalProperties: false
                      properties:
                        values: { $ref: "#/components/schemas/Strings" }
                        other: { type: boolean }
                        total: { type: integer }
                        points: { $ref: "#/components/schemas/Integers" }
        default: { $ref: "#/components/responses/Refusal" }

  /heatmap:
    get:
      operationId: heatmap
      summary: Cost within each second, of the events that have timestamps
      parameters:
        - $ref: "#/components/parameters/selection"
        - $ref: "#/components/parameters/frames"
        - $ref: "#/components/parameters/function"
        - { name: seconds, in: query, schema: { type: integer, default: 900 } }
        - { name: format, in: query, schema: { enum: [json] } }
      responses:
        "200":
          description: A column for each of the last `seconds` that have timestamps, up to 900.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Summary"
                unevaluatedProperties: false
                required: [start, step, rows_per_column, untimed, columns]
                properties:
                  start: { $ref: "#/components/schemas/Time" }
                  step: { type: integer, description: The length of a cell. }
                  rows_per_column: { type: integer }
                  untimed: { type: integer, description: The value in these seconds that has no timestamps. }
                  columns: { type: array, items: { $ref: "#/components/schemas/Integers" } }
        default: { $ref: "#/components/responses/Refusal" }

  /findings:
    get:
      operationId: findings
      summary: Regressions, improvements and leaks; by default, those of the last 7 days
      parameters:
        - $ref: "#/components/parameters/services"
        - { name: dismissed, in: query, description: Also list those., schema: { type: boolean } }
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The costliest first; 50 rows by default.
          content:
            text/csv: {}
            text/plain: {}
            application/json:
              schema:
                $ref: "#/components/schemas/Table"
                unevaluatedProperties: false
                properties:
                  rows: { items: { $ref: "#/components/schemas/Finding" } }
        default: { $ref: "#/components/responses/Refusal" }

  /findings/dismiss:
    post:
      operationId: dismissFinding
      summary: Leaves a finding out of lists and metrics. Needs the admin token.
      parameters:
        - { name: id, in: query, required: true, schema: { type: string }, example: 62ca53f8bf59 }
        - { name: undo, in: query, description: Take that back., schema: { type: boolean } }
      responses:
        "200":
          description: It is stored.
          content:
            application/json:
              schema:
                additionalProperties: false
                properties: { id: { type: string }, dismissed: { type: boolean } }
        default: { $ref: "#/components/responses/Refusal" }

  /deploys:
    get:
      operationId: deploys
      summary: When services changed their versions
      parameters:
        - $ref: "#/components/parameters/services"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The newest first; 1,000 rows by default.
          content:
            text/csv: {}
            text/plain: {}
            application/json:
              schema:
                $ref: "#/components/schemas/Table"
                unevaluatedProperties: false
                properties:
                  rows:
                    items: { $ref: "#/components/schemas/Deploy", unevaluatedProperties: false }
        default: { $ref: "#/components/responses/Refusal" }

  /types:
    get:
      operationId: types
      summary: The sample types in a selection
      parameters:
        - $ref: "#/components/parameters/selection"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: "`name` is what `type` selects it by."
          content:
            text/csv: {}
            text/plain: {}
            application/json:
              schema:
                $ref: "#/components/schemas/Table"
                unevaluatedProperties: false
                properties:
                  rows:
                    items:
                      additionalProperties: false
                      properties:
                        name: { type: [string, "null"] }
                        kind: { type: string }
                        unit: { type: [string, "null"] }
                        sample_type: { type: [string, "null"] }
                        sample_unit: { type: [string, "null"] }
                        period_type: { type: [string, "null"] }
                        period_unit: { type: [string, "null"] }
                        default: { type: boolean }
                        profiles: { type: integer }
                        from: { type: integer }
                        to: { type: integer }
        default: { $ref: "#/components/responses/Refusal" }

  /attributes:
    get:
      operationId: attributes
      summary: The names of attributes, at any level
      parameters:
        - $ref: "#/components/parameters/selection"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: Sorted; 1,000 by default.
          content:
            text/csv: {}
            text/plain: {}
            application/json:
              schema:
                $ref: "#/components/schemas/Table"
                unevaluatedProperties: false
                properties:
                  rows: { items: { required: [key], properties: { key: { type: string } } } }
        default: { $ref: "#/components/responses/Refusal" }

  /values:
    get:
      operationId: values
      summary: The values of one attribute
      parameters:
        - { name: key, in: query, required: true, schema: { type: string }, example: thread.name }
        - $ref: "#/components/parameters/selection"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: Sorted; 1,000 by default.
          content:
            text/csv: {}
            text/plain: {}
            application/json:
              schema:
                $ref: "#/components/schemas/Table"
                unevaluatedProperties: false
                properties:
                  rows: { items: { required: [value], properties: { value: { type: string } } } }
        default: { $ref: "#/components/responses/Refusal" }

  /profiles:
    get:
      operationId: profiles
      summary: The profiles that have a selected sample
      parameters:
        - $ref: "#/components/parameters/selection"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The newest first; 100 by default.
          content:
            text/csv: {}
            text/plain: {}
            application/json:
              schema:
                $ref: "#/components/schemas/Table"
                unevaluatedProperties: false
                properties:
                  rows:
                    items:
                      additionalProperties: false
                      properties:
                        profile_id: { type: string }
                        time: { type: integer }
                        duration: { type: integer }
                        service_name: { type: string }
                        host_name: { type: [string, "null"] }
                        kind: { type: string }
                        sample_type: { type: [string, "null"] }
                        sample_unit: { type: [string, "null"] }
                        samples: { type: integer }
                        total: { type: integer }
                        total_ns: { type: [integer, "null"] }
                        comments: { type: [string, "null"] }
                        doc_url: { type: [string, "null"] }
        default: { $ref: "#/components/responses/Refusal" }

  /unsymbolized:
    get:
      operationId: unsymbolized
      summary: The cost of binaries whose frames have no names
      parameters:
        - $ref: "#/components/parameters/selection"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The heaviest first; 20 by default.
          content:
            text/csv: {}
            text/plain: {}
            application/json:
              schema:
                $ref: "#/components/schemas/Table"
                unevaluatedProperties: false
                properties:
                  rows:
                    items:
                      additionalProperties: false
                      properties:
                        binary: { type: [string, "null"] }
                        build_id: { type: [string, "null"] }
                        self: { type: integer }
                        total: { type: integer }
                        total_percent: { type: number }
        default: { $ref: "#/components/responses/Refusal" }

  /export:
    get:
      operationId: export
      summary: A selection as a file, of every type unless `type` names one
      parameters:
        - $ref: "#/components/parameters/selection"
        - $ref: "#/components/parameters/frames"
        - name: format
          in: query
          required: true
          schema: { enum: [pprof, folded, otlp, otlp-json] }
          example: pprof
        - name: symbolized
          in: query
          description: In OTLP, add the names that symbols gave frames later.
          schema: { type: boolean }
      responses:
        "200":
          description: The file. OTLP has a request behind each 4-byte length, or on each line.
          headers:
            Profstore-Note:
              description: One for each note, unless the reply is over 1 MiB.
              schema: { type: string }
          content:
            application/octet-stream: {}
            application/x-ndjson: {}
            text/plain: {}
        default: { $ref: "#/components/responses/Refusal" }

  /pprof:
    get:
      operationId: pprof
      summary: A selection for `go tool pprof URL`
      parameters:
        - $ref: "#/components/parameters/selection"
        - name: seconds
          in: query
          description: In place of `from`, this long before `to` or now; `-seconds` sends it.
          schema: { type: integer }
          example: 1000000000
      responses:
        "200": { description: A gzipped profile., content: { application/octet-stream: {} } }
        default:
          description: A refusal that pprof prints. An empty selection is 404, and says what is there.
          content: { text/plain: {} }

  /{query}:
    post:
      operationId: queryByForm
      summary: A query whose parameters are too long for a URL
      parameters:
        - name: query
          in: path
          required: true
          schema:
            enum: [top, callers, source, diff, tree, diff-tree, folded, timeline, heatmap, types,
                   attributes, values, profiles, unsymbolized, findings, deploys, export]
      requestBody:
        description: Any of the parameters of its GET, in up to 1 MiB.
        content:
          application/x-www-form-urlencoded: { schema: { type: object } }
      responses:
        "200": { description: The same as for GET. }
        default: { $ref: "#/components/responses/Refusal" }

  /sql:
    parameters:
      - name: format
        in: query
        description: What `profstore sql` would print, in place of the object.
        schema: { enum: [table, csv, json] }
      - name: limit
        in: query
        description: The most rows, up to the server's `--sql-max-rows`.
        schema: { type: integer }
        example: 10
      - name: timeout
        in: query
        description: Up to the server's `--sql-timeout`.
        schema: { type: string }
        example: 20s
    get:
      operationId: sql
      summary: Runs one read-only statement
      parameters:
        - name: query
          in: query
          required: true
          schema: { type: string }
          example: SELECT service_name, total FROM profiles
      responses:
        "200": { $ref: "#/components/responses/Rows" }
        default: { $ref: "#/components/responses/Refusal" }
    post:
      operationId: sqlByBody
      summary: Runs the read-only statement that is the body
      parameters:
        - { name: query, in: query, description: In place of a body., schema: { type: string } }
      requestBody:
        content:
          text/plain: { example: SELECT count(*) FROM samples }
      responses:
        "200": { $ref: "#/components/responses/Rows" }
        default: { $ref: "#/components/responses/Refusal" }

  /progress:
    get:
      operationId: progress
      summary: How far the query has come whose request has this name in its Profstore-Progress header
      parameters:
        - { name: request, in: query, required: true, schema: { type: string }, example: a1b2 }
      responses:
        "200":
          description: What it last said, if anything.
          content:
            application/json:
              schema:
                additionalProperties: false
                properties:
                  reading: { type: string, description: Such as samples or stacks; or empty. }
                  count: { type: integer, description: At least so many of those are read. }
        default: { $ref: "#/components/responses/Refusal" }

  /symbolz:
    post:
      operationId: symbolz
      summary: Where `go tool pprof` asks about frames without names
      responses:
        "200":
          description: Nothing, since the profile has all the names that are known.
          content: { text/plain: {} }
        default: { $ref: "#/components/responses/Refusal" }

  /import:
    post:
      operationId: import
      summary: Stores a file in any format that `profstore import` reads; needs the send token
      parameters:
        - name: origin
          in: query
          description: What the file may lack. None of it replaces what a profile says itself.
          schema:
            type: object
            properties:
              service: { type: string, examples: [batch] }
              file-name:
                description: The service of a file other than OTLP, unless `service` is given.
                type: string
                examples: [cpu.pprof]
              file-time:
                description: When the file was written. Profiles of perf, V8 and speedscope end then.
                type: string
                examples: ["2026-03-01T14:30:00Z"]
              attr: { type: array, items: { type: string }, examples: [[region=eu]] }
              track: { type: boolean, description: Reply with `profile_ids` and a `receipt`. }
              time: { type: string, examples: ["2026-03-01T14:30:00Z"] }
              duration: { type: string, examples: [30s] }
              period: { type: string, examples: [99Hz] }
              sample-type: { type: string, examples: [alloc_space/bytes] }
              temporality: { type: string, enum: [delta, snapshot, cumulative] }
      requestBody:
        required: true
        description: Up to 4 GiB, compressed or not. Its content tells its format.
        content:
          application/octet-stream: { example: main;work 3 }
      responses:
        "200":
          description: The profiles are on disk.
          content:
            application/json:
              schema:
                additionalProperties: false
                required: [stored, duplicates, rejected, from, to, services, notes]
                properties:
                  stored: { type: integer }
                  duplicates: { type: integer }
                  rejected: { type: integer }
                  from: { $ref: "#/components/schemas/Time" }
                  to: { $ref: "#/components/schemas/Time" }
                  services: { $ref: "#/components/schemas/Strings", description: The first 20. }
                  profile_ids:
                    $ref: "#/components/schemas/Strings"
                    description: Those of the file, for `profile`; none if it has more than 1,000.
                  receipt: { type: string, description: For /import/undo; empty if nothing is new. }
                  notes: { $ref: "#/components/schemas/Strings" }
        default: { $ref: "#/components/responses/Refusal" }

  /import/undo:
    post:
      operationId: undoImport
      summary: Deletes the profiles that an import stored; needs the send token
      parameters:
        - name: receipt
          in: query
          required: true
          schema: { type: string }
          example: 0123456789abcdef0123456789abcdef
      responses:
        "200":
          description: They are gone.
          content:
            application/json:
              schema:
                additionalProperties: false
                required: [profiles]
                properties:
                  profiles: { type: integer }
        default: { $ref: "#/components/responses/Refusal" }

  /symbols:
    post:
      operationId: addSymbols
      summary: Adds a binary or a debug file, and names the stored frames; needs the admin token
      requestBody:
        required: true
        description: An ELF file, not compressed.
        content:
          application/octet-stream: { example: the bytes of the file }
      responses:
        "200":
          description: The frames are named.
          content:
            application/json:
              schema:
                additionalProperties: false
                properties:
                  build_id: { type: string }
                  symbols: { type: string, description: What kind the file has. }
                  known: { type: boolean, description: The store had this file already. }
                  named: { type: integer, description: How many locations got names. }
        default: { $ref: "#/components/responses/Refusal" }

  /symbols/missing:
    get:
      operationId: missingSymbols
      summary: Binaries whose frames have no names, and what mends that
      parameters:
        - $ref: "#/components/parameters/selection"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The heaviest first.
          content:
            text/csv: {}
            text/plain: {}
            application/json:
              schema:
                $ref: "#/components/schemas/Summary"
                unevaluatedProperties: false
                required: [rows]
                properties:
                  rows:
                    type: array
                    items:
                      additionalProperties: false
                      properties:
                        binary: { type: string }
                        build_id: { type: string }
                        value: { type: integer }
                        share: { type: number, description: "Of the total, from 0 to 1." }
                        self_share: { type: number, description: The same as the leaf. }
                        reason: { type: string }
                        command: { type: [string, "null"] }
        default: { $ref: "#/components/responses/Refusal" }

  /delete:
    post:
      operationId: delete
      summary: Deletes whole profiles; needs the admin token
      parameters:
        - name: selection
          in: query
          schema:
            type: object
            properties:
              select: { type: array, items: { type: string }, examples: [['{service.name="api"}']] }
              type: { type: string, examples: [inuse] }
              from: { type: string, examples: [-1h] }
              to: { type: string, examples: [-30d] }
              profile: { type: array, items: { type: string } }
        - { name: all, in: query, description: Needed if nothing else selects., schema: { type: boolean } }
        - { name: dry-run, in: query, description: Only count., schema: { type: boolean } }
        - { name: format, in: query, schema: { enum: [json, table, csv], default: json } }
      responses:
        "200":
          description: One row.
          content:
            text/csv: {}
            text/plain: {}
            application/json:
              schema:
                type: array
                items:
                  additionalProperties: false
                  properties:
                    profiles: { type: integer }
                    samples: { type: integer }
                    dry_run: { type: boolean }
        default: { $ref: "#/components/responses/Refusal" }

  /status:
    get:
      operationId: status
      summary: The store's size, its senders and recent rejections
      parameters:
        - { name: format, in: query, schema: { enum: [json, table], default: json } }
      responses:
        "200":
          description: Optional parts of the server add members under their own names.
          content:
            text/plain: {}
            application/json:
              schema:
                required: [version, now, profiles, samples, server, warnings, senders, rejections]
                properties:
                  version: { type: string }
                  now: { type: integer }
                  path: { type: string }
                  file_bytes: { type: integer }
                  wal_bytes: { type: integer }
                  unused_bytes: { type: integer }
                  disk_free_bytes: { type: integer }
                  bytes_a_day: { type: [number, "null"] }
                  days_left: { type: [number, "null"] }
                  profiles: { type: integer }
                  samples: { type: integer }
                  resources: { type: integer }
                  earliest: { type: [integer, "null"] }
                  latest: { type: [integer, "null"] }
                  unsummarized_samples: { type: integer, description: Their summary is due. }
                  history: { type: integer, description: "How long it is kept, in seconds, or 0." }
                  history_bytes: { type: integer }
                  history_earliest: { type: [integer, "null"] }
                  history_latest: { type: [integer, "null"] }
                  banner: { type: string }
                  server:
                    required: [grpc, http, tls, send_needs_token, rights]
                    properties:
                      grpc: { type: string }
                      http: { type: string }
                      tls: { type: boolean }
                      send_needs_token: { type: boolean }
                      rights: { type: array, items: { enum: [send, read, admin] } }
                  warnings: { $ref: "#/components/schemas/Strings" }
                  senders:
                    type: array
                    items: { required: [peer, transport, last_seen, profiles, refused_requests] }
                  rejections:
                    type: array
                    items: { required: [time, count, peer, transport, reason, message] }
        default: { $ref: "#/components/responses/Refusal" }

  /openapi.yaml:
    get:
      operationId: openapi
      summary: This file
      security: []
      responses:
        "200": { description: It needs no token., content: { text/yaml: {} } }

components:
  securitySchemes:
    bearer: { type: http, scheme: bearer }
    basic: { type: http, scheme: basic, description: "Any user, with a token as the password." }

  parameters:
    selection:
      name: selection
      in: query
      description: Which samples count. Each member is a parameter of its own.
      schema:
        type: object
        properties:
          select: &select
            description: Matchers on attributes of any level.
            type: array
            items: { type: string }
            examples: [['{service.name=~"api|worker"}']]
          type: &type
            description: A sample type, or cpu, wall, off_cpu, lock, mutex, block, alloc or inuse.
            type: string
            examples: [cpu]
          unit: &unit
            description: Count in this sample unit, even where the time is known.
            type: string
            examples: [count]
          from: &from
            description: A relative time such as -15m, RFC 3339, or Unix time.
            type: string
            examples: ["2026-01-01T12:00:10Z"]
          to: &to
            description: The first time that is not selected.
            type: string
            examples: [now]
          trace: &trace
            type: array
            items: { type: string }
            examples: [[4bf92f3577b34da6a3ce929d0e0e4736]]
          span: &span
            type: array
            items: { type: string }
            examples: [[00f067aa0ba902b7]]
          profile: &profile
            type: array
            items: { type: string }
            examples: [[0123456789abcdef0123456789abcdef]]
          focus: &focus
            description: Only stacks with a function, file or binary that matches, for each expression.
            type: array
            items: { type: string }
            examples: [[^serve$]]
          ignore: &ignore
            description: No stacks with such a frame.
            type: string
            examples: [^collect$]
          hide: &hide
            description: Takes such frames out of the stacks.
            type: string
            examples: [^render$]
          estimate: &estimate
            type: string
            enum: ["false", "true", always]
            description: Answer from summaries where reading samples would be slow, or always.
          search: &search
            description: Only stacks with a frame whose name, as reported, matches, for each expression.
            type: array
            items: { type: string }
            examples: [[(?i)PARSE]]
          timestamped:
            description: Only events that have a time of their own.
            type: boolean
    services:
      name: services
      in: query
      description: The part of a selection that picks whole profiles.
      schema:
        type: object
        properties: { select: *select, type: *type, from: *from, to: *to, estimate: *estimate }
    base:
      name: base
      in: query
      required: true
      description: The base is the selection with at least one of these in place of its namesake.
      example: { base-to: "2026-01-01T12:00:30Z" }
      schema:
        type: object
        properties:
          base-select: *select
          base-type: *type
          base-unit: *unit
          base-from: *from
          base-to: *to
          base-trace: *trace
          base-span: *span
          base-profile: *profile
          base-focus: *focus
          base-ignore: *ignore
          base-hide: *hide
          base-search: *search
    frames:
      name: frames
      in: query
      schema:
        type: object
        properties:
          granularity: { enum: [function, file, line], default: function }
          raw-names:
            description: Keep the addresses and counters in generated names.
            type: boolean
    tree:
      name: tree
      in: query
      schema:
        type: object
        properties:
          inverted: { type: boolean, description: Start from the leaves. }
          nodes: { type: integer, description: Keep this many of the heaviest; 0 is all., examples: [3] }
          root:
            description: Only the path of these names from the root, and what lies below it.
            type: array
            items: { type: string }
            examples: [[main, serve]]
          function: { type: string, description: Start from this function., examples: [render] }
    function:
      name: function
      in: query
      description: Only stacks with the function of this exact name.
      schema: { type: string }
      example: parse
    by:
      name: by
      in: query
      description: The attributes to group by.
      schema: { type: array, items: { type: string } }
      example: [service_name, thread.name]
    sort: { name: sort, in: query, schema: { enum: [self, total], default: self } }
    limit: { name: limit, in: query, description: 0 is all., schema: { type: integer }, example: 1 }
    per:
      name: per
      in: query
      description: What the base is scaled by. By default, second for a continuous profiler.
      schema: { enum: [profile, second, total] }
    normalize:
      name: normalize
      in: query
      description: Scale the base to the same total, to compare shares.
      schema: { type: boolean }
    format:
      name: format
      in: query
      description: |
        `table`, `csv` and `rows` (an array) give the rows alone, as the command line prints them.
        Notes are then in Profstore-Note headers, and a diff's `failure` in Profstore-Failure.
      schema: { enum: [json, table, csv, rows], default: json }

  responses:
    Refusal:
      description: |
        400 a wrong parameter, statement or file; 401 no known token; 403 the wrong token or origin;
        404 no such route; 413 past a limit; 415 a wrong content type; 503 overload, with
        Retry-After; 504 out of time.
      content:
        application/json:
          schema: { required: [error], properties: { error: { type: string } } }
    Rows:
      description: Blobs are hexadecimal, and a repeated column name gets a suffix, as in `a:2`.
      content:
        text/csv: {}
        text/plain: {}
        application/json:
          schema:
            oneOf:
              - { type: array, items: { type: object }, description: With `format=json`. }
              - type: object
                additionalProperties: false
                required: [rows, columns, truncated]
                properties:
                  rows: { type: array, items: { type: object } }
                  columns: { $ref: "#/components/schemas/Strings" }
                  truncated: { type: boolean }

  schemas:
    Time: { type: string, pattern: "^-?[0-9]+$" }
    Strings: { type: array, items: { type: string } }
    Integers: { type: array, items: { type: integer } }
    Summary:
      type: [object, array]
      description: An object, except with `format=rows`.
      required: [type, unit, averaged, empty, history, margin, total, profiles, from, to, notes]
      properties:
        type: { type: string, description: The kind or sample type that was taken. }
        unit: { type: string, description: "nanoseconds, bytes, count, or as sent." }
        averaged: { type: boolean, description: "The profiles are snapshots, so values are means." }
        empty: { type: boolean, description: Nothing matched; a note says what is there. }
        history: { type: boolean, description: Summaries answered for samples that are gone. }
        margin:
          type: number
          description: The error that an estimate adds to a share, in percentage points; 0 if exact.
        total: { type: integer }
        whole:
          type: integer
          description: What shares are of. It differs from the total only with negative values.
        covered: { type: integer, description: The nanoseconds in which any of the profiles ran. }
        profiles: { type: integer }
        from: { $ref: "#/components/schemas/Time" }
        to: { $ref: "#/components/schemas/Time" }
        notes: { $ref: "#/components/schemas/Strings" }
    Comparison:
      required: [base, per, scale]
      properties:
        base: { $ref: "#/components/schemas/Summary", description: With its real total. }
        per: { enum: [profile, second, total, mean, share] }
        scale: { type: number, description: What the base's values are multiplied by. }
    Table:
      $ref: "#/components/schemas/Summary"
      required: [rows, row_count]
      properties:
        rows: { type: array, items: { type: object } }
        row_count: { type: integer, description: Before the limit. }
    Function:
      required: [function, self, total, self_percent, total_percent]
      properties:
        function: { type: string }
        self: { type: integer }
        total: { type: integer }
        self_percent: { type: number }
        total_percent: { type: number }
        file: { type: [string, "null"] }
        line: { type: [integer, "null"] }
        frame_type: { type: [string, "null"] }
        binary: { type: [string, "null"] }
    Group:
      description: Has a member for each attribute of `by`, which is null where that is missing.
      required: [self, total, total_percent, cores, active_cores]
      additionalProperties: { type: [string, "null"] }
      properties:
        self: { type: integer }
        total: { type: integer }
        total_percent: { type: number }
        cores: { type: [number, "null"], description: Over the time that the selection covers. }
        active_cores: { type: [number, "null"], description: Over the time that this row covers. }
    Change:
      description: With `by`, it has a member for each attribute in place of `function`.
      required: [base_self, self, self_change, base_total, total, total_change, significant]
      additionalProperties: { type: [string, "null"] }
      properties:
        function: { type: string }
        base_self: { type: integer }
        self: { type: integer }
        self_change: { type: integer }
        self_points: { type: number, description: In percent of the scaled base's total. }
        base_total: { type: integer }
        total: { type: integer }
        total_change: { type: integer }
        total_points: { type: number }
        significant: { type: boolean, description: Chance does not explain it. }
    Deploy:
      properties:
        service_name: { type: string }
        environment: { type: [string, "null"] }
        time: { type: integer }
        base_version: { type: [string, "null"] }
        version: { type: [string, "null"], description: The same as the base's without a deploy. }
    Finding:
      $ref: "#/components/schemas/Deploy"
      unevaluatedProperties: false
      properties:
        id: { type: string }
        kind: { enum: [regression, improvement, leak] }
        function: { type: string }
        type: { type: string }
        change: { type: string, description: "The figures below, for people." }
        unit: { enum: [cores, bytes/s, count/s, bytes, count] }
        before: { type: number, description: "Of the service at one load, or of a leaking process." }
        after: { type: number }
        points: { type: number, description: "The change, in percent of the total." }
        rate: { type: [number, "null"], description: A leak's growth in an hour. }
        stack: { type: string }
        file: { type: [string, "null"] }
        line: { type: [integer, "null"] }
        dismissed: { type: boolean }
        link: { type: string, description: "To the web page, from its path on." }
    Tree:
      $ref: "#/components/schemas/Summary"
      required: [frames, nodes]
      properties:
        frames:
          description: Frame 0 is the root, and frame 1 stands for the children that were pruned.
          type: array
          items:
            additionalProperties: false
            properties:
              name: { type: string }
              file: { type: string }
              line: { type: integer }
              frame_type: { type: string }
              binary: { type: string }
              inlined: { type: boolean }
        nodes:
          description: Columns with an entry for each node, in preorder.
          additionalProperties: false
          required: [depth, frame, self, total]
          properties:
            depth: { $ref: "#/components/schemas/Integers" }
            frame: { $ref: "#/components/schemas/Integers" }
            self: { $ref: "#/components/schemas/Integers" }
            total: { $ref: "#/components/schemas/Integers" }
            base_self: { $ref: "#/components/schemas/Integers" }
            base_total: { $ref: "#/components/schemas/Integers" }
