# Pages on one topic, from anywhere, within a download allowance.
#   raycrawl crawl jobs/focused.yaml
seeds: [https://www.example.test/astronomy/]
contact: you@example.test
out: out/focused
scope:
  mode: any
order: focused
focus:
  keywords: [astronomy, telescope, deep sky]
fetch:
  bandwidth: 2 MB/s
limits:
  max_bytes: 5 GB
