"""The sections of the opening and their sequence. A section that has nothing to say is left out."""

from raycrawl.analysis.opening import losses
from raycrawl.analysis.opening.facts import Facts
from raycrawl.analysis.opening.next_steps import next_steps
from raycrawl.analysis.opening.verdict import verdict
from raycrawl.analysis.presentation.document import Lead, Section, sections_of


def opening(facts: Facts) -> list[Section]:
    answer, *grounds = verdict(facts)
    return sections_of(
        {
            "Is the crawl complete?": [Lead(answer), *grounds],
            "What was left out": losses.left_out(facts),
            "What failed": losses.failures(facts),
            "What to do next": next_steps(facts),
        }
    )
