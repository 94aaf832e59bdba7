"""The questions that a crawl's output answers, behind the commands `why`, `status`, `coverage`, `report` and `logs`.

This package only reads. It returns figures and documents, and leaves printing them to `cli`. It may import `store`,
`net` and the layers below them. It never imports `cluster`, `sim` or `cli`, so it works without Ray.
"""
