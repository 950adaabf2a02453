# Example rules for Prometheus, on the findings in profstore's /metrics. See docs/findings.md.
groups:
  - name: profstore-findings
    rules:
      # It fires until it is dismissed, or is 7 days old.
      - alert: ProfileRegression
        expr: profstore_finding_percent{kind="regression"} >= 0.5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: >-
            {{ $labels.function }} added {{ $value | printf "%.1f" }}%
            to the {{ $labels.type }} of {{ $labels.service_name }}
          description: "To dismiss it: profstore findings dismiss {{ $labels.id }}"

      # A new process that fills a cache looks like a leak at first, so this waits longer.
      - alert: ProfileLeak
        expr: profstore_finding_change{kind="leak"}
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: >-
            {{ $labels.function }} of {{ $labels.service_name }} grows by
            {{ $value | humanize }} {{ $labels.unit }} an hour in each process
          description: "To dismiss it: profstore findings dismiss {{ $labels.id }}"

      - alert: ProfileFindingsStale
        expr: time() - profstore_findings_refresh_timestamp_seconds > 2 * 3600
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: profstore has not refreshed its findings for two hours
