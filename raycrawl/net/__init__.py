"""The only way out to the network: DNS, the address guard, the transports, and the I/O of a visit to a host.

Every request of a crawl passes through here, so this package makes sure that the address that was checked is the one
that is connected to. It decides nothing about what to fetch or when. It may import `engine` and the layers below that,
but not `store`, `cluster` or Ray.
"""
