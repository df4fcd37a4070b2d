# promtool test rules tests/alerts.yaml
rule_files: [../charts/ownerstamp/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a healthy installation, with its daily certificate and a passing fault, raises nothing
    interval: 1m
    input_series:
      - {series: 'ownerstamp_registered{pod="a"}', values: 0 0 1x1000}
      - {series: 'ownerstamp_policy_valid{pod="a"}', values: 1 0 0 1x1000}
      - {series: 'ownerstamp_certificate_expiry_timestamp_seconds{certificate="leaf"}', values: 86400x720 129600x280}
      - {series: 'ownerstamp_certificate_expiry_timestamp_seconds{certificate="ca"}', values: 31536000x1000}
      - {series: 'ownerstamp_review_duration_seconds_bucket{hook="mutate",le="1.0"}', values: 0+999x1000}
      - {series: 'ownerstamp_review_duration_seconds_bucket{hook="mutate",le="2.5"}', values: 0+1000x1000}
      - {series: 'ownerstamp_review_duration_seconds_bucket{hook="mutate",le="+Inf"}', values: 0+1000x1000}
      - {series: 'ownerstamp_requests_refused_total{cause="path"}', values: 0+5x1000}
      - {series: 'ownerstamp_anchors{state="Leaving",pod="a"}', values: 60x1000}
      - {series: 'ownerstamp_anchors{state="Leaving",pod="b"}', values: 60x1000}
      - {series: 'ownerstamp_anchors{state="Bound",pod="a"}', values: 5000x1000}
      - {series: 'apiserver_admission_webhook_fail_open_count{name="stamps.ownerstamp.io"}', values: 0 0 3x1000}
      - {series: 'apiserver_admission_webhook_fail_open_count{name="other.example.com"}', values: 0+1x1000}
      - series: 'apiserver_admission_webhook_rejection_count{name="denials.ownerstamp.io",error_type="no_error"}'
        values: 0+1x1000
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1d])', eval_time: 16h, exp_samples: []}

  - name: no replica
    interval: 1m
    input_series:
      - {series: 'ownerstamp_registered{pod="a"}', values: 1 1 stale}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples: [{labels: '{alertname="OwnerstampDown"}', value: 1}]

  - name: each lasting fault raises its own alert
    interval: 1m
    input_series:
      - {series: 'ownerstamp_registered{pod="a"}', values: 0x30}
      - {series: 'ownerstamp_registered{pod="b"}', values: 1x30}
      - {series: 'ownerstamp_policy_valid{pod="a"}', values: 0x30}
      - {series: 'ownerstamp_certificate_expiry_timestamp_seconds{certificate="leaf"}', values: 7200x30}
      - {series: 'ownerstamp_review_duration_seconds_bucket{hook="mutate",le="1.0"}', values: 0+90x30}
      - {series: 'ownerstamp_review_duration_seconds_bucket{hook="mutate",le="2.5"}', values: 0+100x30}
      - {series: 'ownerstamp_review_duration_seconds_bucket{hook="mutate",le="+Inf"}', values: 0+100x30}
      - {series: 'ownerstamp_requests_refused_total{cause="overloaded"}', values: 0+1x30}
      - {series: 'ownerstamp_anchors{state="Leaving"}', values: 0x19 101x10}
      - {series: 'apiserver_admission_webhook_fail_open_count{name="stamps.ownerstamp.io"}', values: 0+1x30}
      - series: 'apiserver_admission_webhook_rejection_count{name="ties.ownerstamp.io",error_type="calling_webhook_error"}'
        values: 0+1x30
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="OwnerstampNotRegistered"}', value: 1}
          - {labels: '{alertname="OwnerstampCallsFailing"}', value: 2}
          - {labels: '{alertname="OwnerstampPolicyRejected"}', value: 1}
          - {labels: '{alertname="OwnerstampCertificateExpiring"}', value: 1}
          - {labels: '{alertname="OwnerstampSlow"}', value: 1}
          - {labels: '{alertname="OwnerstampOverloaded"}', value: 1}
          - {labels: '{alertname="OwnerstampManyAnchorsLeaving"}', value: 1}

  - name: a certificate that nobody renews is reported days ahead
    interval: 1m
    input_series:
      - {series: 'ownerstamp_registered', values: 1x900}
      - {series: 'ownerstamp_certificate_expiry_timestamp_seconds{certificate="leaf"}', values: 864000x900}
    alert_rule_test:
      - alertname: OwnerstampCertificateNotRenewed
        eval_time: 14h
        exp_alerts:
          - exp_labels: {severity: warning, certificate: leaf}
            exp_annotations: {summary: The leaf certificate expires within 14 days.}

  - name: an object that is kept for long is reported, and one refusal is not
    interval: 1m
    input_series:
      - {series: 'ownerstamp_registered', values: 1x60}
      - {series: 'ownerstamp_kept_total{reason="kept-unverified"}', values: 0 1x59}
      - {series: 'ownerstamp_kept_total{reason="kept-in-use"}', values: 0+1x59}
      - {series: 'ownerstamp_kept_total{reason="kept-copy"}', values: 0 17x16 18x16 19x16 20x8}
    alert_rule_test:
      - alertname: OwnerstampObjectsKept
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, reason: kept-copy}
            exp_annotations: {summary: The last check keeps refusing to let an object go (kept-copy). Its Kept Event says why.}
