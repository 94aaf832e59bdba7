"""HTML forms: which ones a page has, and what a browser sends for one."""
