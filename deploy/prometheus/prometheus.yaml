# Scrapes brokers outside Kubernetes. The alerts expect this job's name.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yaml

scrape_configs:
  - job_name: browser-broker
    static_configs:
      - targets: ["127.0.0.1:7071"]
    # For a broker with TLS and tokens:
    # scheme: https
    # tls_config: {ca_file: ca.crt}
    # authorization: {credentials_file: metrics.token}
