# Prometheus alert rules for `kubectl quota exporter`. See docs/metrics.md.
# last_over_time keeps an alert pending across a failed read, after which the exporter serves no usage.
groups:
  - name: kubectl-quota
    rules:
      - alert: QuotaBlocksWorkload
        expr: last_over_time(kubectl_quota_findings{severity="error"}[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.object }} in {{ $labels.namespace }} is being refused: {{ $labels.cause }}."
          description: "Run: kubectl quota explain -n {{ $labels.namespace }}"
      - alert: QuotaNextRolloutStuck
        expr: last_over_time(kubectl_quota_workload_next_rollout_stuck[5m]) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The next rollout of {{ $labels.workload }} in {{ $labels.namespace }} would be stuck."
          description: "Run: kubectl quota whatif {{ $labels.workload }} -n {{ $labels.namespace }}"
      - alert: QuotaLimitsAutoscaler
        expr: >-
          last_over_time(kubectl_quota_workload_reachable_replicas[5m])
          < last_over_time(kubectl_quota_workload_max_replicas[5m])
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workload }} in {{ $labels.namespace }} can scale to only {{ $value }} replicas."
          description: "Run: kubectl quota whatif {{ $labels.workload }} -n {{ $labels.namespace }}"
      - alert: QuotaExporterHasGaps
        expr: kubectl_quota_gaps{cause=~"forbidden|unavailable|malformed"} > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "The quota exporter cannot read some objects: {{ $labels.cause }}. Its log names them."
      - alert: QuotaExporterDown
        expr: kubectl_quota_up == 0 or absent(kubectl_quota_up)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The quota exporter is down or cannot read a cluster, so the other quota alerts cannot fire.
