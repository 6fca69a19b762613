# Prometheus alert rules for `fabrictop serve`. List this file under `rule_files`.
# Thresholds and mutes are fabrictop's, so an alert here agrees with the dashboard.
groups:
  - name: fabrictop
    rules:
      - alert: InfiniBandCriticalFinding
        expr: fabrictop_finding_info{severity="critical", muted="false"}
        labels:
          severity: critical
        annotations:
          summary: &finding >-
            {{ $labels.kind }}{{ with $labels.node }}: {{ . }}{{ end }}{{ with $labels.port }} port {{ . }}{{ end }}{{
            with $labels.label }} (panel {{ . }}){{ end }}{{ with $labels.peer }} to {{ . }}{{ end }}{{
            with $labels.peer_port }} port {{ . }}{{ end }}{{ with $labels.peer_label }} (panel {{ . }}){{ end }}
          description: &advice >-
            {{ with printf "fabrictop_finding_advice_info{instance=%q, id=%q}" $labels.instance $labels.id | query }}{{
            . | first | label "advice" }} {{ end }}For the evidence, run `curl -s {{ $labels.instance }}/findings`;
            where the service records, `fabrictop check` on its host shows it too.

      # No reboot causes these, and the time to act is before the link or the switch fails.
      - alert: InfiniBandFailingHardware
        expr: fabrictop_finding_info{kind=~"weak-link|switch-health", severity="warning", muted="false"}
        labels:
          severity: warning
        annotations:
          summary: *finding
          description: *advice

      # The wait lets a rebooting host pass, and a technician finish moving a cable.
      - alert: InfiniBandWarningFinding
        expr: fabrictop_finding_info{kind!~"weak-link|switch-health", severity="warning", muted="false"}
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: *finding
          description: *advice

      # For a ticket, not for a pager. The wait lets a rolling upgrade pass.
      - alert: InfiniBandHousekeeping
        expr: fabrictop_finding_info{kind=~"old-errors|firmware|unplanned|rail", severity="info", muted="false"}
        for: 6h
        labels:
          severity: info
        annotations:
          summary: *finding
          description: *advice

      - alert: FabrictopLocalPortDown
        expr: fabrictop_local_port_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot see the fabric: its own link is down"

      - alert: FabrictopSweepsStalled
        expr: fabrictop_sweep_age_seconds > 3 * fabrictop_sweep_period_seconds + 60 or fabrictop_sweeps_total == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is finishing no sweeps, so its metrics are old or missing"

      - alert: FabrictopDown
        expr: up == 0 and on (job, instance) last_over_time(fabrictop_info[1d])
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes, so the fabric is not watched"
