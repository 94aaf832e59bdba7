# One site as a corpus for search or a language model: its pages without their menus, and its PDFs and text files.
#   raycrawl crawl jobs/corpus.yaml
#   raycrawl export out/corpus --markdown corpus
#   raycrawl export out/corpus --jsonl corpus.jsonl.gz --query "select url, detected_language, markdown from pages where duplicate_of is null and markdown is not null"
seeds: [https://www.example.test/]
contact: you@example.test
out: out/corpus
markdown: true
