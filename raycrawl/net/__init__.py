"""DNS, the address guard, the transports, and a visit to a host."""
