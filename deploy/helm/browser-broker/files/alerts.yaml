# Prometheus alerts for brokers that are scraped as the job "browser-broker". The chart puts in its release's own job.
groups:
  - name: browser-broker
    rules:
      - alert: BrowserBrokerUnavailable
        # The sum is for replicas that answer, and the last line for when none does.
        expr: |
          sum by (namespace, job) (
            browserbroker_browsers_connected{job="browser-broker"}
            * ignoring (backend) group_left () (1 - browserbroker_draining{job="browser-broker"})
          ) == 0
          or absent(browserbroker_draining{job="browser-broker"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No broker can grant a lease.
          description: Every replica is down, draining, without a browser, or not scraped.

      - alert: BrowserBrokerReplicaDown
        expr: up{job="browser-broker"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} cannot be scraped.'
          description: The broker is down, or Prometheus's token or certificate is wrong.

      - alert: BrowserBrokerNoBrowser
        expr: sum without (backend) (browserbroker_browsers_connected{job="browser-broker"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} has no browser.'
          description: '`brokerctl status` shows why it cannot launch or reach one.'

      - alert: BrowserBrokerBrowserCrashing
        expr: sum without (backend) (increase(browserbroker_browser_losses_total{job="browser-broker"}[15m])) > 2.5
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} keeps losing its browser.'
          description: Each loss ends that browser's leases. Look for a lack of memory or descriptors.

      - alert: BrowserBrokerSlowGrants
        expr: |
          histogram_quantile(0.95,
            sum by (namespace, job, tenant, le) (rate(browserbroker_lease_wait_seconds_bucket{job="browser-broker"}[10m]))
          ) > 30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Workers of {{ $labels.tenant }} wait more than 30 s for a lease.
          description: Add capacity, or raise the tenant's quota.

      - alert: BrowserBrokerQueueStuck
        expr: |
          sum by (namespace, job, tenant) (browserbroker_queued_workers{job="browser-broker"}) > 0
          and sum by (namespace, job, tenant) (rate(browserbroker_leases_granted_total{job="browser-broker"}[5m])) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Workers of {{ $labels.tenant }} wait, and none gets a lease.
          description: Look for stuck jobs with `brokerctl leases`, and for a lack of memory in the broker's log.

      - alert: BrowserBrokerWorkersTurnedAway
        expr: |
          sum by (namespace, job, tenant, reason) (
            increase(browserbroker_acquires_refused_total{job="browser-broker",reason=~"queue_full|wait_limit|internal"}[10m])
          ) > 4.5
        labels: {severity: warning}
        annotations:
          summary: Workers of {{ $labels.tenant }} get no lease ({{ $labels.reason }}).
          description: For queue_full and wait_limit, add capacity. For internal, read the broker's log.

      # Releases, expiries and revocations are the doing of workers and operators.
      - alert: BrowserBrokerLeasesFailing
        expr: |
          sum by (namespace, job) (
            rate(browserbroker_leases_ended_total{job="browser-broker",reason!~"released|expired|revoked"}[10m])
          ) / sum by (namespace, job) (rate(browserbroker_leases_ended_total{job="browser-broker"}[10m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The broker cuts short more than 5% of leases.
          description: The dashboard shows the ends by reason.

      - alert: BrowserBrokerDisposalFailing
        expr: increase(browserbroker_lease_disposal_failures_total{job="browser-broker"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} cannot remove what ended leases made.'
          description: They hold capacity until the other leases on that browser have ended.

      - alert: BrowserBrokerDiskFull
        expr: |
          min by (job, instance) (browserbroker_disk_available_bytes{job="browser-broker"}) < 256 * 1024 * 1024
          or sum by (job, instance) (increase(browserbroker_disk_full_total{job="browser-broker"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} is out of disk space, or nearly.'
          description: Downloads, uploads, profiles and evidence fail without room. brokerctl doctor names the folder.

      - alert: BrowserBrokerPeerUnreachable
        expr: browserbroker_peers{job="browser-broker",state="unreachable"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} cannot reach another replica.'
          description: Workers that come through it cannot use that replica's leases. Check the network and certificates.

      - alert: BrowserBrokerReloadFailed
        expr: browserbroker_reload_failed{job="browser-broker"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} cannot read its changed {{ $labels.file }} file.'
          description: It goes on with the last good one, but would not start again. Its log has the mistake.

      - alert: BrowserBrokerCertificateExpiring
        expr: (browserbroker_tls_certificate_expiry_timestamp_seconds{job="browser-broker"} > 0) - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The certificate of {{ $labels.instance }} expires within 7 days.
          description: Replace the files. The broker needs no restart.
