import asyncio

import pytest

from raycrawl.processing.rendering.trials import RunningTrial
from raycrawl.records.rendering import Trial, TrialResult


def rendered_among(pages, helps, known=None):
    """Give a trial all the pages at once, and return the numbers of those that it has rendered."""
    trial, rendered = RunningTrial(Trial("/*")), []
    trial.hear(known or Trial("/*"))

    async def process(number):
        if await trial.admit():
            rendered.append(number)
            await asyncio.sleep(0)
            trial.finish({True: TrialResult.HELPED, False: TrialResult.DID_NOT_HELP, None: None}[helps(number)])

    async def process_all():
        await asyncio.gather(*map(process, range(pages)))

    asyncio.run(process_all())
    return rendered


def test_a_pattern_that_gains_nothing_has_a_trial_and_then_a_thinning_sample():
    assert rendered_among(1000, lambda number: False) == [0, 1, 2, 28, 104, 405]


@pytest.mark.parametrize("helped", [0, 2])
def test_no_page_is_stored_plain_while_a_trial_that_helps_is_under_way(helped):
    assert rendered_among(40, lambda number: number == helped) == list(range(40))


def test_a_page_that_shows_nothing_either_way_uses_up_no_place_in_the_trial():
    assert rendered_among(20, lambda number: None if number < 5 else False) == list(range(8))


def test_a_new_task_goes_on_from_what_the_shard_knows():
    assert rendered_among(10, lambda number: False, Trial("/*", in_vain=3, not_tried=20)) == [5]
    assert rendered_among(10, lambda number: False, Trial("/*", has_helped=True)) == list(range(10))
