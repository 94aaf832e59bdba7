"""What HTTP messages mean: headers, content codings, validators, cookies, certificates, logins and secrets.

Sending and receiving belong to `net`. This package may import the modules at the top of `web`, and what `web` may
import.
"""
