# Prometheus runs with this file on the head of a Ray cluster.
global:
  scrape_interval: 5s

scrape_configs:
  - job_name: ray
    authorization:
      # `ray up` puts the cluster's token in ~/.ray, and this file in ~/raycrawl/deploy.
      credentials_file: ../../.ray/auth_token
    file_sd_configs:
      - files: [/tmp/ray/prom_metrics_service_discovery.json]
        # Ray's list of nodes is behind a symbolic link, so Prometheus gets no notice when it changes.
        refresh_interval: 5s
