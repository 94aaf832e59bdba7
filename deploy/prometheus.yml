# Prometheus runs with this file on the head of a Ray cluster. Ray's metrics need no token.
global:
  scrape_interval: 5s

scrape_configs:
  - job_name: ray
    file_sd_configs:
      - files: [/tmp/ray/prom_metrics_service_discovery.json]
        # Ray's list of nodes is behind a symbolic link, so Prometheus gets no notice when it changes.
        refresh_interval: 5s
