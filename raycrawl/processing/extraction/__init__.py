"""Running a job's selectors, readers of documents and plug-ins on a page.

extractor.py does that for one page, and main_content.py fills the columns of the page's main content. A crawl runs
both only in a process of their own (plugin_process.py). What a selector means is defined in web/extraction/.
"""
