"""A browser as a function from responses to a DOM. It has no network of its own.

browser.py is the way in, and keeps the tabs. launch.py starts and confines the process, and devtools.py talks to it.
A tab (tab.py) shows one page after another. page.py runs a page's virtual clock within a real time limit (timer.py),
page_requests.py answers its requests by the rules in request_rules.py, and reader.py reads its DOM. shims.js runs in
each document before the page's own scripts, and reader.js runs where they cannot reach it.
"""
