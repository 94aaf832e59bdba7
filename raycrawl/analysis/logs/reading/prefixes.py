"""What syslog and container runtimes put in front of a server's line. The patterns are for RE2, and capture nothing."""

_ISO_TIME = r"\d{4}-\d\d-\d\dT[\d:.,]+(?:Z|[+-][\d:]+)?"
_PRIORITY = r"(?:(?:\d+ )?<\d+>)?"  # Over TCP, the message's length comes first.
_SYSLOG_TIMES = (
    r"[^\s\d]+ +\d\d? \d\d:\d\d:[\d.]+",  # RFC 3164 and journalctl. The month may be in any language.
    _ISO_TIME,  # rsyslog's own form, and `journalctl -o short-iso`.
    r"\w+ \d{4}-\d\d-\d\d [\d:]+ \S+",  # `journalctl -o short-full`.
    r"\d{10}\.\d{6}",  # `journalctl -o short-unix`.
)
_COLOUR = r"(?:\x1b\[[\d;]*m)*"

# A line may have several of these. Where two fit, the first is the longer.
_PREFIXES = (
    # RFC 5424 has a version, a time, four names and structured data.
    rf"{_PRIORITY}1 (?:{_ISO_TIME}|-) \S+ \S+ \S+ \S+ (?:-|(?:\[(?:[^\]\\]|\\.)*\])+)",
    # Other syslog lines have a time, perhaps a host and a facility, and then the program with its number or a colon.
    # Heroku has a name in the place of the number.
    rf"{_PRIORITY}(?:{'|'.join(_SYSLOG_TIMES)}) (?:[\w.:-]+ ){{0,2}}?[\w./@()-]+(?:\[\d+\]:?|\[[\w.-]+\]:|:)",
    rf"{_ISO_TIME} std(?:out|err) F",  # The CRI files of Kubernetes.
    rf"{_ISO_TIME} [\w.-]+/[\w.-]+/[\da-f]{{32}}",  # `aws logs tail`, for a task of ECS.
    _ISO_TIME,  # `docker logs --timestamps`, and the same flag of kubectl.
    rf"{_COLOUR}[\w.@-]+ +\|{_COLOUR}",  # `docker compose logs` and `docker service logs`.
    r"\[pod/[^\s\]]+\]",  # `kubectl logs --prefix`.
)
PREFIX = f"(?:(?:{'|'.join(_PREFIXES)})(?: {_COLOUR}|$))"
