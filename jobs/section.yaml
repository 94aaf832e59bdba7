# One section of a site, nearest pages first, keeping the text but not the HTML.
#   raycrawl crawl jobs/section.yaml
seeds: [https://www.example.test/docs/]
contact: you@example.test
out: out/section
scope:
  mode: prefix
order: bfs
limits:
  max_depth: 4
store:
  body: false
