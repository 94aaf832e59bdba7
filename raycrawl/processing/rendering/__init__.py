"""The stage of a fetch task in which pages are rendered: which pages, what they may ask for, and what is stored.

The browser itself is in processing/browser/. A page's requests leave through a function that the task provides.
"""
