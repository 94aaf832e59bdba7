"""Compare two libraries that extract the main text, on real manuals: python -m tests.benchmarks.main_text

The right answer is the part of a page that its generator marks as the content, and the rest is boilerplate.
The scores count words.
"""

import random
import re
import statistics
import time
from collections import Counter

import trafilatura
from resiliparse.extract.html2text import extract_plain_text
from selectolax.lexbor import LexborHTMLParser

from tests.benchmarks.support.prerequisites import require_manuals

PAGES = 150
EXTRACTORS = {
    "whole text": lambda html: LexborHTMLParser(html).body.text(separator=" "),
    "resiliparse": lambda html: extract_plain_text(html, main_content=True, alt_texts=False, list_bullets=False),
    "trafilatura": lambda html: trafilatura.extract(html, include_comments=False) or "",
    "trafilatura, fast": lambda html: trafilatura.extract(html, include_comments=False, fast=True) or "",
}


def words(text):
    return Counter(re.findall(r"[^\W_]+", text))


def content_and_boilerplate(html):
    tree = LexborHTMLParser(html)
    tree.strip_tags(["script", "style"])
    whole = words(tree.body.text(separator=" "))
    for node in tree.css(".navheader, .navfooter"):
        node.decompose()
    content = words((tree.css_first("[role=main]") or tree.body).text(separator=" "))
    return content, whole - content


def main():
    for manual in require_manuals():
        pages = [path.read_text() for path in random.Random(9).sample(sorted(manual.rglob("*.html")), PAGES)]
        truths = list(map(content_and_boilerplate, pages))
        print(manual)
        for name, extract in EXTRACTORS.items():
            began = time.process_time()
            texts = list(map(extract, pages))
            seconds = time.process_time() - began
            kept, leaked = [], []
            for found, (content, boilerplate) in zip(map(words, texts), truths, strict=True):
                kept.append((found & content).total() / max(content.total(), 1))
                leaked.append(((found - content) & boilerplate).total() / max(boilerplate.total(), 1))
            scores = f"content kept {statistics.mean(kept):.3f}, boilerplate kept {statistics.mean(leaked):.3f}"
            print(f"  {name:18} {scores}, {1000 * seconds / PAGES:.1f} ms a page")


if __name__ == "__main__":
    main()
