# One whole site, at the default pace of a page a second.
#   raycrawl crawl jobs/site.yaml
seeds: [https://www.example.test/] # put your site here
contact: you@example.test # so that its owner can reach you
out: out/site
scope:
  exclude: ['[?&](sort|print)=']
