"""The states of an origin, and the one table of the events that move it between them.

An origin is a scheme, a host name and a port. It has its own addresses and its own robots.txt, so it has its own state.
The usual path is:

    UNRESOLVED ──► NEEDS_ROBOTS ──► AWAITING_ROBOTS ──► OPEN
                       ▲                   │              │
                       └─── no answer ─────┴── expired ───┘

From any of these four it can be SET_ASIDE or REFUSED. Only `HostTable` applies the events. Only an OPEN origin is asked
for anything but a robots.txt. The state concerns the origin's own URLs: if another origin's robots.txt redirects here,
that request is made in any state. Addresses expire too, but looking them up again does not change the state.
"""

from enum import Enum, auto


class State(Enum):
    UNRESOLVED = auto()  # Its name has never been looked up with success.
    NEEDS_ROBOTS = auto()  # Its next request must be for robots.txt.
    AWAITING_ROBOTS = auto()  # Its robots.txt has been asked for. The redirects of that may be on other shards.
    OPEN = auto()  # It has robots.txt rules, and what they allow may be requested.
    SET_ASIDE = auto()  # This run has given up on it. Its pages wait for the next run, and its background requests end.
    REFUSED = auto()  # It must not be crawled, for its address or its Crawl-delay. All its URLs are skipped.


class Event(Enum):
    RESOLVED = auto()
    ROBOTS_ASKED = auto()
    ROBOTS_READ = auto()
    ROBOTS_UNANSWERED = auto()  # The request failed, was never started, or was lost with a shard.
    ROBOTS_EXPIRED = auto()
    GAVE_UP = auto()
    PARDONED = auto()  # Its failures turned out to be an outage of our own network.
    FORBIDDEN = auto()


_ENDINGS = {Event.GAVE_UP: State.SET_ASIDE, Event.FORBIDDEN: State.REFUSED}

# An event that a state's row does not name leaves the state as it is.
TRANSITIONS: dict[State, dict[Event, State]] = {
    State.UNRESOLVED: {Event.RESOLVED: State.NEEDS_ROBOTS, **_ENDINGS},
    # The rules can come unasked, if another origin's robots.txt redirects to this one's.
    State.NEEDS_ROBOTS: {Event.ROBOTS_ASKED: State.AWAITING_ROBOTS, Event.ROBOTS_READ: State.OPEN, **_ENDINGS},
    State.AWAITING_ROBOTS: {Event.ROBOTS_READ: State.OPEN, Event.ROBOTS_UNANSWERED: State.NEEDS_ROBOTS, **_ENDINGS},
    State.OPEN: {Event.ROBOTS_EXPIRED: State.NEEDS_ROBOTS, **_ENDINGS},
    State.SET_ASIDE: {Event.PARDONED: State.NEEDS_ROBOTS, Event.FORBIDDEN: State.REFUSED},
    State.REFUSED: {},
}
