# promtool test rules assets/alerts.test.yml
rule_files: [alerts.yml]
tests:
  - name: a critical finding fires at once with both ends, their panel labels and what to do, unless it is muted
    interval: 1m
    input_series:
      - series: fabrictop_finding_info{instance="mon:9315", id="b", kind="bad-link", severity="critical", muted="false", node="leaf0", port="2", label="1/1/2", peer="spine1", peer_port="9", peer_label="1/5/1"}
        values: 1 1 stale
      - series: fabrictop_finding_advice_info{instance="mon:9315", id="b", advice="Reseat and clean both ends."}
        values: 1 1 stale
      - series: fabrictop_finding_info{instance="mon:9315", id="f", kind="flapping", severity="critical", muted="true", node="leaf1", port="3"}
        values: 1x5
      - series: fabrictop_finding_advice_info{instance="mon:9315", id="f", advice="Not this one's."}
        values: 1x5
      - series: fabrictop_finding_info{instance="mon:9315", kind="no-sm", severity="critical", muted="false"}
        values: _x3 1
    alert_rule_test:
      - eval_time: 1m
        alertname: InfiniBandCriticalFinding
        exp_alerts:
          - exp_labels: {instance: "mon:9315", id: b, kind: bad-link, severity: critical, muted: "false", node: leaf0, port: "2", label: 1/1/2, peer: spine1, peer_port: "9", peer_label: 1/5/1}
            exp_annotations:
              summary: "bad-link: leaf0 port 2 (panel 1/1/2) to spine1 port 9 (panel 1/5/1)"
              description: >-
                Reseat and clean both ends. For the evidence, run `curl -s mon:9315/findings`;
                where the service records, `fabrictop check` on its host shows it too.
      - eval_time: 3m
        alertname: InfiniBandCriticalFinding
        exp_alerts:
          - exp_labels: {instance: "mon:9315", kind: no-sm, severity: critical, muted: "false"}
            exp_annotations:
              summary: no-sm
              description: &evidence >-
                For the evidence, run `curl -s mon:9315/findings`;
                where the service records, `fabrictop check` on its host shows it too.

  - name: a warning fires only when it lasts, but failing hardware at once, and each in one alert
    interval: 1m
    input_series:
      - series: fabrictop_finding_info{instance="mon:9315", kind="node-lost", severity="warning", muted="false", node="gpu1"}
        values: 1x15
      - series: fabrictop_finding_info{instance="mon:9315", kind="node-lost", severity="warning", muted="false", node="gpu2"}
        values: 1x5 stale
      - series: fabrictop_finding_info{instance="mon:9315", kind="miswired", severity="warning", muted="false", node="leaf2"}
        values: 1x15
      - series: fabrictop_finding_info{instance="mon:9315", kind="weak-link", severity="warning", muted="false", node="leaf3"}
        values: 1x15
      - series: fabrictop_finding_info{instance="mon:9315", kind="switch-health", severity="warning", muted="false", node="leaf4"}
        values: 1x15
      - series: fabrictop_finding_info{instance="mon:9315", kind="weak-link", severity="warning", muted="true", node="leaf5"}
        values: 1x15
    alert_rule_test:
      - {eval_time: 5m, alertname: InfiniBandWarningFinding}
      - eval_time: 11m
        alertname: InfiniBandWarningFinding
        exp_alerts:
          - exp_labels: {instance: "mon:9315", kind: node-lost, severity: warning, muted: "false", node: gpu1}
            exp_annotations: {summary: "node-lost: gpu1", description: *evidence}
          - exp_labels: {instance: "mon:9315", kind: miswired, severity: warning, muted: "false", node: leaf2}
            exp_annotations: {summary: "miswired: leaf2", description: *evidence}
      - eval_time: 0m
        alertname: InfiniBandFailingHardware
        exp_alerts:
          - exp_labels: {instance: "mon:9315", kind: weak-link, severity: warning, muted: "false", node: leaf3}
            exp_annotations: {summary: "weak-link: leaf3", description: *evidence}
          - exp_labels: {instance: "mon:9315", kind: switch-health, severity: warning, muted: "false", node: leaf4}
            exp_annotations: {summary: "switch-health: leaf4", description: *evidence}

  - name: old totals, mixed firmware, unplanned cables and wrong rails are told after hours, and congestion never
    interval: 1m
    input_series:
      - series: fabrictop_finding_info{instance="mon:9315", kind="old-errors", severity="info", muted="false", node="leaf0"}
        values: 1x400
      - series: fabrictop_finding_info{instance="mon:9315", kind="firmware", severity="info", muted="false", node="leaf1"}
        values: 1x400
      - series: fabrictop_finding_info{instance="mon:9315", kind="unplanned", severity="info", muted="false", node="leaf2"}
        values: 1x400
      - series: fabrictop_finding_info{instance="mon:9315", kind="rail", severity="info", muted="false", node="gpu03"}
        values: 1x400
      - series: fabrictop_finding_info{instance="mon:9315", kind="congested", severity="info", muted="false", node="leaf3"}
        values: 1x400
    alert_rule_test:
      - {eval_time: 5h, alertname: InfiniBandHousekeeping}
      - {eval_time: 5h, alertname: InfiniBandWarningFinding}
      - eval_time: 6h1m
        alertname: InfiniBandHousekeeping
        exp_alerts:
          - exp_labels: {instance: "mon:9315", kind: old-errors, severity: info, muted: "false", node: leaf0}
            exp_annotations: {summary: "old-errors: leaf0", description: *evidence}
          - exp_labels: {instance: "mon:9315", kind: firmware, severity: info, muted: "false", node: leaf1}
            exp_annotations: {summary: "firmware: leaf1", description: *evidence}
          - exp_labels: {instance: "mon:9315", kind: unplanned, severity: info, muted: "false", node: leaf2}
            exp_annotations: {summary: "unplanned: leaf2", description: *evidence}
          - exp_labels: {instance: "mon:9315", kind: rail, severity: info, muted: "false", node: gpu03}
            exp_annotations: {summary: "rail: gpu03", description: *evidence}

  - name: a monitor whose own link is down says so
    interval: 1m
    input_series:
      - {series: 'fabrictop_local_port_up{instance="a"}', values: 1 0x5}
    alert_rule_test:
      - {eval_time: 2m, alertname: FabrictopLocalPortDown}
      - eval_time: 4m
        alertname: FabrictopLocalPortDown
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "a cannot see the fabric: its own link is down"}

  - name: sweeps that stop or never begin fire, and slow ones do not
    interval: 1m
    input_series:
      - {series: 'fabrictop_sweep_age_seconds{instance="stopped"}', values: 0+60x10}
      - {series: 'fabrictop_sweep_period_seconds{instance="stopped"}', values: 30x10}
      - {series: 'fabrictop_sweep_age_seconds{instance="slow"}', values: 0+60x10}
      - {series: 'fabrictop_sweep_period_seconds{instance="slow"}', values: 600x10}
      - {series: 'fabrictop_sweeps_total{instance="unstarted"}', values: 0x10}
    alert_rule_test:
      - eval_time: 9m
        alertname: FabrictopSweepsStalled
        exp_alerts:
          - exp_labels: {instance: stopped, severity: warning}
            exp_annotations: {summary: "stopped is finishing no sweeps, so its metrics are old or missing"}
          - exp_labels: {instance: unstarted, severity: warning}
            exp_annotations: {summary: "unstarted is finishing no sweeps, so its metrics are old or missing"}

  - name: a fabrictop that goes away fires, and other targets do not
    interval: 1m
    input_series:
      - {series: 'fabrictop_info{job="fabric", instance="a"}', values: 1 stale}
      - {series: 'up{job="fabric", instance="a"}', values: 1 0x10}
      - {series: 'up{job="node", instance="b"}', values: 0x10}
    alert_rule_test:
      - eval_time: 8m
        alertname: FabrictopDown
        exp_alerts:
          - exp_labels: {job: fabric, instance: a, severity: warning}
            exp_annotations: {summary: "a does not answer scrapes, so the fabric is not watched"}
