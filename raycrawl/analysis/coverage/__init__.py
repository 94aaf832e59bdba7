"""The analysis behind `raycrawl coverage`: how complete a crawl is, and what more crawling would bring.

coverage.py puts the parts together. growth.py reads the crawl's growth curves, and forecast.py extends them with the
help of probes.py. horizon.py finds where a forecast ends, ending.py judges whether that end can be trusted, and text.py
puts the result in words. docs/coverage.md describes the method. These terms are used throughout:

- A *level* is what is counted: URLs, hosts or domains. A *node* is one URL, host or domain.
- A *multiple* is a size of the crawl, as a multiple of the pages that it holds now.

Of the other folders of `analysis`, this package imports only `presentation`.
"""
