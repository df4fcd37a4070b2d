groups:
  - name: ownerstamp
    rules:
      - alert: OwnerstampDown
        expr: absent(ownerstamp_registered)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica answers. No tied object is deleted, and writes that change a tie fail.
      - alert: OwnerstampNotRegistered
        expr: ownerstamp_registered == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The webhook configurations lack this replica's rules. Its log says why.
      - alert: OwnerstampCallsFailing
        expr: |
          sum by (name) (rate(apiserver_admission_webhook_fail_open_count{name=~".+[.]ownerstamp[.]io"}[5m])) > 0
          or
          sum by (name) (rate(apiserver_admission_webhook_rejection_count{name=~".+[.]ownerstamp[.]io", error_type="calling_webhook_error"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The API server's calls to {{ $labels.name }} fail. Its log says why.
      - alert: OwnerstampPolicyRejected
        expr: ownerstamp_policy_valid == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The policy has an error. The last good one is in force, but a new pod will not start.
      # A self-managed certificate lasts a day and is renewed every 12 hours, so it does not count.
      - alert: OwnerstampCertificateNotRenewed
        expr: |
          ownerstamp_certificate_expiry_timestamp_seconds - time() < 14 * 86400
          and
          ownerstamp_certificate_expiry_timestamp_seconds == ownerstamp_certificate_expiry_timestamp_seconds offset 13h
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.certificate }} certificate expires within 14 days.
      - alert: OwnerstampCertificateExpiring
        expr: ownerstamp_certificate_expiry_timestamp_seconds - time() < 6 * 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.certificate }} certificate expires within 6 hours.
      - alert: OwnerstampSlow
        expr: histogram_quantile(0.99, sum by (hook, le) (rate(ownerstamp_review_duration_seconds_bucket[5m]))) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One {{ $labels.hook }} review in a hundred takes over a second, most likely on look-ups.
      - alert: OwnerstampOverloaded
        expr: sum by (cause) (rate(ownerstamp_requests_refused_total{cause=~"overloaded|too-many-connections"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Requests are being turned away ({{ $labels.cause }}).
      # The garbage collector tries again at least every 1,000 s, so this lasts for as long as an object is kept.
      - alert: OwnerstampObjectsKept
        expr: sum by (reason) (increase(ownerstamp_kept_total{reason!~"kept-renewed|kept-in-use"}[20m])) > 0
        for: 25m
        labels: {severity: warning}
        annotations:
          summary: The last check keeps refusing to let an object go ({{ $labels.reason }}). Its Kept Event says why.
      # No `for`: the delay is the only time in which to step in.
      - alert: OwnerstampManyAnchorsLeaving
        expr: max(ownerstamp_anchors{state="Leaving"}) > 100
        labels: {severity: warning}
        annotations:
          summary: The owners of {{ $value }} Anchors are gone. Audit mode keeps their objects.
