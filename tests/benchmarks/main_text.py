"""Score the main content beside two libraries, on real manuals and articles: python -m tests.benchmarks.main_text

Every page of each set is read. tests/support/content_scores.py says how the scores are made.
"""

import time

import trafilatura
from resiliparse.extract.html2text import extract_plain_text

from tests.benchmarks.support.prerequisites import data_set, require_manuals
from tests.support.content_scores import ManualScore, f1_of, labelled_articles, rendered
from tests.support.main_content import URL, content_of


def ours(form):
    def extract(html, url):
        content = content_of(html, url=url)
        content.language()  # A crawl always detects it, so it is a part of the cost.
        return getattr(content, form)()

    return extract


EXTRACTORS = {
    "markdown": ours("markdown"),
    "main_text": ours("plain_text"),
    "trafilatura, fast": lambda html, url: trafilatura.extract(html, include_comments=False, fast=True),
    "resiliparse": lambda html, url: extract_plain_text(html, main_content=True, alt_texts=False, list_bullets=False),
}


def outputs_of(pages):
    """Each extractor's outputs, and its milliseconds of CPU a page. They take turns, so a noisy machine is fair."""
    outputs, seconds = {name: [] for name in EXTRACTORS}, dict.fromkeys(EXTRACTORS, 0.0)
    for url, html in pages:
        for name, extract in EXTRACTORS.items():
            began = time.process_time()
            outputs[name].append(extract(html, url) or "")
            seconds[name] += time.process_time() - began
    return [(name, outputs[name], 1000 * seconds[name] / len(pages)) for name in EXTRACTORS]


def score_manual(folder):
    pages = [(URL, path.read_text()) for path in sorted(folder.rglob("*.html"))]
    print(f"{folder}, {len(pages)} pages")
    for name, outputs, milliseconds in outputs_of(pages):
        score = ManualScore()
        for (_, html), output in zip(pages, outputs, strict=True):
            score.add(html, output, is_markdown=name == "markdown")
        shares = ", ".join(f"{kind} {share:.2%}" for kind, share in score.shares().items())
        print(f"  {name:18} {shares}, {milliseconds:.1f} ms a page", flush=True)


def score_articles(folder):
    articles = list(labelled_articles(folder))
    print(f"{folder.name}, {len(articles)} pages")
    for name, outputs, milliseconds in outputs_of([(url, html.decode(errors="replace")) for url, html, _ in articles]):
        texts = [rendered(output).text() for output in outputs] if name == "markdown" else outputs
        f1 = f1_of(zip(texts, (truth for _, _, truth in articles), strict=True))
        print(f"  {name:18} F1 {f1:.3f}, {milliseconds:.1f} ms a page", flush=True)


def main():
    for folder in require_manuals():
        score_manual(folder)
    if folder := data_set("real-pages"):
        score_articles(folder)


if __name__ == "__main__":
    main()
