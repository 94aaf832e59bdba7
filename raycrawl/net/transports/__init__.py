"""The transports, which each send one HTTP request to one given address and collect the response.

`transfer` holds the contract. `curl` is the default transport, `requests_session` is the second, and `selection`
chooses between them. No transport resolves a name, follows a redirect, retries or decompresses. The package imports
`config`, `records` and `web`, and nothing else from `net`.
"""
