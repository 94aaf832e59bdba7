"""What the formats of the web mean: URLs, robots.txt, HTTP headers, HTML, sitemaps and page similarity.

Everything here computes a value from its arguments. It does no I/O and reads no clock, so the scheduler, the fetch
tasks and the commands that read a crawl can all use it. It may import `config`, `records` and the small modules below
them, such as `errors`.

- The modules at this level deal with URLs, robots.txt, encodings, media types, topics and PageRank.
- `http` reads headers and compressed bodies, and handles cookies, logins and secrets.
- `compiled` has faster versions, in Cython, of the code that runs for every page.
- `html` reads markup.
- `similarity` compares the content of pages.
- `documents` uses all of those to say what a whole page or sitemap holds.
- `forms` reads forms, and says what submitting one sends.
- `extraction` applies a job's selectors and JMESPath expressions to a page.
- `main_content` finds a page's main content, and writes it as Markdown or as plain text.
"""
