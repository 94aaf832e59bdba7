# Only the URLs of a list, with one result for each of its rows.
#   raycrawl crawl jobs/list.yaml
#   raycrawl export out/list --csv results.csv --query "select seeds.*, title from seeds left join pages using (fetch_id) order by line"
seeds_file: list.csv
contact: you@example.test
out: out/list
scope:
  mode: list
