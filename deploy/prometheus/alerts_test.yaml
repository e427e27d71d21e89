# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]

tests:
  - name: one replica drains, then the other loses its browser
    interval: 1m
    input_series:
      - series: browserbroker_browsers_connected{job="browser-broker",instance="a",backend="launch"}
        values: 1x4 0x9
      - series: browserbroker_draining{job="browser-broker",instance="a"}
        values: 0x14
      - series: browserbroker_browsers_connected{job="browser-broker",instance="b",backend="launch"}
        values: 1x14
      - series: browserbroker_draining{job="browser-broker",instance="b"}
        values: 1x14
    alert_rule_test:
      - {eval_time: 6m, alertname: BrowserBrokerUnavailable}
      - eval_time: 8m
        alertname: BrowserBrokerUnavailable
        exp_alerts:
          - exp_labels: {severity: critical, job: browser-broker}
            exp_annotations:
              summary: No broker can grant a lease.
              description: Every replica is down, draining, without a browser, or not scraped.

  - name: the last replica goes
    interval: 1m
    input_series:
      - series: browserbroker_browsers_connected{job="browser-broker",instance="a",backend="launch"}
        values: 1x4 stale
      - series: browserbroker_draining{job="browser-broker",instance="a"}
        values: 0x4 stale
    alert_rule_test:
      - {eval_time: 6m, alertname: BrowserBrokerUnavailable}
      - eval_time: 8m
        alertname: BrowserBrokerUnavailable
        exp_alerts:
          - exp_labels: {severity: critical, job: browser-broker}
            exp_annotations:
              summary: No broker can grant a lease.
              description: Every replica is down, draining, without a browser, or not scraped.

  - name: a replica stays down
    interval: 1m
    input_series:
      - series: up{job="browser-broker",instance="a"}
        values: 0x9
      - series: up{job="browser-broker",instance="b"}
        values: 0 0 1x7
      - series: up{job="other",instance="a"}
        values: 0x9
    alert_rule_test:
      - {eval_time: 4m, alertname: BrowserBrokerReplicaDown}
      - eval_time: 6m
        alertname: BrowserBrokerReplicaDown
        exp_alerts:
          - exp_labels: {severity: warning, job: browser-broker, instance: a}
            exp_annotations:
              summary: 'a cannot be scraped.'
              description: The broker is down, or Prometheus's token or certificate is wrong.

  - name: a replica has no browser of any kind
    interval: 1m
    input_series:
      - series: browserbroker_browsers_connected{job="browser-broker",instance="a",backend="launch"}
        values: 0x9
      - series: browserbroker_browsers_connected{job="browser-broker",instance="b",backend="launch"}
        values: 0x9
      - series: browserbroker_browsers_connected{job="browser-broker",instance="b",backend="cdp"}
        values: 1x9
    alert_rule_test:
      - {eval_time: 4m, alertname: BrowserBrokerNoBrowser}
      - eval_time: 6m
        alertname: BrowserBrokerNoBrowser
        exp_alerts:
          - exp_labels: {severity: warning, job: browser-broker, instance: a}
            exp_annotations:
              summary: 'a has no browser.'
              description: '`brokerctl status` shows why it cannot launch or reach one.'

  - name: three crashes, but not two
    interval: 1m
    input_series:
      - series: browserbroker_browser_losses_total{job="browser-broker",instance="a",backend="launch"}
        values: 0x19 1 2 3x5
      - series: browserbroker_browser_losses_total{job="browser-broker",instance="b",backend="launch"}
        values: 0x19 1 2x6
    alert_rule_test:
      - {eval_time: 21m, alertname: BrowserBrokerBrowserCrashing}
      - eval_time: 24m
        alertname: BrowserBrokerBrowserCrashing
        exp_alerts:
          - exp_labels: {severity: warning, job: browser-broker, instance: a}
            exp_annotations:
              summary: 'a keeps losing its browser.'
              description: Each loss ends that browser's leases. Look for a lack of memory or descriptors.

  - name: one tenant waits long
    interval: 1m
    input_series:
      - series: browserbroker_lease_wait_seconds_bucket{job="browser-broker",instance="a",tenant="web",le="30"}
        values: 0+5x20
      - series: browserbroker_lease_wait_seconds_bucket{job="browser-broker",instance="a",tenant="web",le="60"}
        values: 0+10x20
      - series: browserbroker_lease_wait_seconds_bucket{job="browser-broker",instance="a",tenant="web",le="+Inf"}
        values: 0+10x20
      - series: browserbroker_lease_wait_seconds_bucket{job="browser-broker",instance="a",tenant="shop",le="30"}
        values: 0+10x20
      - series: browserbroker_lease_wait_seconds_bucket{job="browser-broker",instance="a",tenant="shop",le="60"}
        values: 0+10x20
      - series: browserbroker_lease_wait_seconds_bucket{job="browser-broker",instance="a",tenant="shop",le="+Inf"}
        values: 0+10x20
    alert_rule_test:
      - {eval_time: 9m, alertname: BrowserBrokerSlowGrants}
      - eval_time: 15m
        alertname: BrowserBrokerSlowGrants
        exp_alerts:
          - exp_labels: {severity: warning, job: browser-broker, tenant: web}
            exp_annotations:
              summary: Workers of web wait more than 30 s for a lease.
              description: Add capacity, or raise the tenant's quota.

  - name: one queue does not move
    interval: 1m
    input_series:
      - series: browserbroker_queued_workers{job="browser-broker",instance="a",tenant="web"}
        values: 3x15
      - series: browserbroker_leases_granted_total{job="browser-broker",instance="a",tenant="web"}
        values: 7x15
      - series: browserbroker_queued_workers{job="browser-broker",instance="a",tenant="shop"}
        values: 50x15
      - series: browserbroker_leases_granted_total{job="browser-broker",instance="a",tenant="shop"}
        values: 0+1x15
      - series: browserbroker_queued_workers{job="browser-broker",instance="a",tenant="idle"}
        values: 0x15
      - series: browserbroker_leases_granted_total{job="browser-broker",instance="a",tenant="idle"}
        values: 0x15
    alert_rule_test:
      - {eval_time: 4m, alertname: BrowserBrokerQueueStuck}
      - eval_time: 10m
        alertname: BrowserBrokerQueueStuck
        exp_alerts:
          - exp_labels: {severity: warning, job: browser-broker, tenant: web}
            exp_annotations:
              summary: Workers of web wait, and none gets a lease.
              description: Look for stuck jobs with `brokerctl leases`, and for a lack of memory in the broker's log.

  - name: a full queue, but not a drain
    interval: 1m
    input_series:
      - series: browserbroker_acquires_refused_total{job="browser-broker",instance="a",tenant="web",reason="queue_full"}
        values: 0x10 1 9x4
      - series: browserbroker_acquires_refused_total{job="browser-broker",instance="a",tenant="web",reason="draining"}
        values: 0+9x15
    alert_rule_test:
      - {eval_time: 11m, alertname: BrowserBrokerWorkersTurnedAway}
      - eval_time: 14m
        alertname: BrowserBrokerWorkersTurnedAway
        exp_alerts:
          - exp_labels: {severity: warning, job: browser-broker, tenant: web, reason: queue_full}
            exp_annotations:
              summary: Workers of web get no lease (queue_full).
              description: For queue_full and wait_limit, add capacity. For internal, read the broker's log.

  - name: lost browsers, but not killed workers
    interval: 1m
    input_series:
      - series: browserbroker_leases_ended_total{job="browser-broker",instance="a",reason="browser_lost"}
        values: 0x29 0+10x30
      - series: browserbroker_leases_ended_total{job="browser-broker",instance="a",reason="expired"}
        values: 0+40x60
      - series: browserbroker_leases_ended_total{job="browser-broker",instance="a",reason="released"}
        values: 0+40x60
    alert_rule_test:
      - {eval_time: 29m, alertname: BrowserBrokerLeasesFailing}
      - eval_time: 55m
        alertname: BrowserBrokerLeasesFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: browser-broker}
            exp_annotations:
              summary: The broker cuts short more than 5% of leases.
              description: The dashboard shows the ends by reason.

  - name: disposal fails for long, and not once
    interval: 1m
    input_series:
      - series: browserbroker_lease_disposal_failures_total{job="browser-broker",instance="a"}
        values: 0+1x20
      - series: browserbroker_lease_disposal_failures_total{job="browser-broker",instance="b"}
        values: 0 1x19
    alert_rule_test:
      - {eval_time: 9m, alertname: BrowserBrokerDisposalFailing}
      - eval_time: 15m
        alertname: BrowserBrokerDisposalFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: browser-broker, instance: a}
            exp_annotations:
              summary: 'a cannot remove what ended leases made.'
              description: They hold capacity until the other leases on that browser have ended.

  - name: one disk fills, and another is too small for a download
    interval: 1m
    input_series:
      - series: browserbroker_disk_available_bytes{job="browser-broker",instance="a",folder="data"}
        values: 1e9x4 1e6x5
      - series: browserbroker_disk_full_total{job="browser-broker",instance="b"}
        values: 0x4 1x5
    alert_rule_test:
      - {eval_time: 4m, alertname: BrowserBrokerDiskFull}
      - eval_time: 6m
        alertname: BrowserBrokerDiskFull
        exp_alerts:
          - exp_labels: {severity: warning, job: browser-broker, instance: a}
            exp_annotations:
              summary: 'a is out of disk space, or nearly.'
              description: Downloads, uploads, profiles and evidence fail without room. brokerctl doctor names the folder.
          - exp_labels: {severity: warning, job: browser-broker, instance: b}
            exp_annotations:
              summary: 'b is out of disk space, or nearly.'
              description: Downloads, uploads, profiles and evidence fail without room. brokerctl doctor names the folder.

  - name: a peer stays unreachable
    interval: 1m
    input_series:
      - series: browserbroker_peers{job="browser-broker",instance="a",state="unreachable"}
        values: 1x15
      - series: browserbroker_peers{job="browser-broker",instance="a",state="reachable"}
        values: 2x15
      - series: browserbroker_peers{job="browser-broker",instance="b",state="unreachable"}
        values: 1x5 0x9
    alert_rule_test:
      - {eval_time: 9m, alertname: BrowserBrokerPeerUnreachable}
      - eval_time: 11m
        alertname: BrowserBrokerPeerUnreachable
        exp_alerts:
          - exp_labels: {severity: warning, job: browser-broker, instance: a, state: unreachable}
            exp_annotations:
              summary: 'a cannot reach another replica.'
              description: Workers that come through it cannot use that replica's leases. Check the network and certificates.

  - name: a bad edit is left in place
    interval: 1m
    input_series:
      - series: browserbroker_reload_failed{job="browser-broker",instance="a",file="tokens"}
        values: 1x9
      - series: browserbroker_reload_failed{job="browser-broker",instance="a",file="tls"}
        values: 1 1 0x7
    alert_rule_test:
      - {eval_time: 4m, alertname: BrowserBrokerReloadFailed}
      - eval_time: 6m
        alertname: BrowserBrokerReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, job: browser-broker, instance: a, file: tokens}
            exp_annotations:
              summary: 'a cannot read its changed tokens file.'
              description: It goes on with the last good one, but would not start again. Its log has the mistake.

  - name: six days are left, and not eight, and not no TLS
    interval: 1m
    input_series:
      - series: browserbroker_tls_certificate_expiry_timestamp_seconds{job="browser-broker",instance="a"}
        values: 518400x20
      - series: browserbroker_tls_certificate_expiry_timestamp_seconds{job="browser-broker",instance="b"}
        values: 691200x20
      - series: browserbroker_tls_certificate_expiry_timestamp_seconds{job="browser-broker",instance="c"}
        values: 0x20
    alert_rule_test:
      - {eval_time: 14m, alertname: BrowserBrokerCertificateExpiring}
      - eval_time: 16m
        alertname: BrowserBrokerCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, job: browser-broker, instance: a}
            exp_annotations:
              summary: The certificate of a expires within 7 days.
              description: Replace the files. The broker needs no restart.
