scrape_configs:
  - job_name: goldloop
    scrape_interval: 1m
    metrics_path: /api/v1/metrics
    authorization:
      # A viewer's token. The metrics cover the projects that this account is a member of.
      credentials_file: goldloop-token
    static_configs:
      - targets: ["127.0.0.1:8000"]
