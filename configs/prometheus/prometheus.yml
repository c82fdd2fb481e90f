# A whole Prometheus configuration. To add grangerd to yours, copy the rule file and the scrape job.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  - job_name: grangerd # rules.yml relies on this name
    static_configs:
      - targets: ["127.0.0.1:9788"]
    # With a certificate and a password under [web]:
    # scheme: https
    # tls_config: {ca_file: /etc/prometheus/grangerd-ca.pem}
    # basic_auth: {username: grangerd, password_file: /etc/prometheus/grangerd-password}
