"""The crawl folder, and the state that lives on local disk."""
