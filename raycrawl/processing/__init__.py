"""What is done to a response after it has arrived, in two stages.

Reading (responses.py) is quick, and every response gets it while its host is still on lease, because the verdict
decides whether the lease goes on. Processing may be slow, so it happens after the host has been released. It is
rendering (rendering/, with the browser in browser/), and then extraction (extraction/, with the readers of PDF and
text in documents/). Pages wait for extraction in processing_queue.py.

This package may import `inputs`, `web`, `config` and `records`. It makes no request, and knows nothing of shards.
"""
