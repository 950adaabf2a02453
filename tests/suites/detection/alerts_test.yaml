rule_files: [../../../config/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a regression fires after a while, and stops once it is dismissed
    interval: 1m
    input_series:
      - series: profstore_finding_percent{id="a",kind="regression",service_name="api",type="cpu",function="parse"}
        values: 5x30 stale
      - series: profstore_finding_percent{id="b",kind="regression",service_name="api",type="cpu",function="tiny"}
        values: 0.3x60
      - series: profstore_finding_percent{id="c",kind="improvement",service_name="api",type="cpu",function="draw"}
        values: -5x60
    alert_rule_test:
      - { eval_time: 10m, alertname: ProfileRegression }
      - eval_time: 20m
        alertname: ProfileRegression
        exp_alerts:
          - exp_labels:
              { severity: warning, id: a, kind: regression, service_name: api, type: cpu, function: parse }
            exp_annotations:
              summary: parse added 5.0% to the cpu of api
              description: "To dismiss it: profstore findings dismiss a"
      - { eval_time: 35m, alertname: ProfileRegression }

  - name: a leak fires unless it is a short warm-up
    interval: 1m
    input_series:
      - series: profstore_finding_change{id="a",kind="leak",service_name="api",function="keep",unit="bytes"}
        values: 10485760x90
      - series: profstore_finding_change{id="b",kind="leak",service_name="api",function="warm",unit="bytes"}
        values: 99999999x20 stale
    alert_rule_test:
      - { eval_time: 20m, alertname: ProfileLeak }
      - eval_time: 70m
        alertname: ProfileLeak
        exp_alerts:
          - exp_labels:
              { severity: warning, id: a, kind: leak, service_name: api, function: keep, unit: bytes }
            exp_annotations:
              summary: keep of api grows by 10.49M bytes an hour in each process
              description: "To dismiss it: profstore findings dismiss a"

  - name: findings that are no longer refreshed
    interval: 1m
    input_series:
      - series: profstore_findings_refresh_timestamp_seconds
        values: 0+60x30 1800x200
    alert_rule_test:
      - { eval_time: 60m, alertname: ProfileFindingsStale }
      - eval_time: 200m
        alertname: ProfileFindingsStale
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: profstore has not refreshed its findings for two hours }
