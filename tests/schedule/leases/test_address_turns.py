from raycrawl.schedule.leases.address_turns import AddressTurns


def test_an_address_goes_to_one_task_at_a_time_in_the_order_asked():
    turns = AddressTurns(longest_request=30)
    assert turns.ask(1, "x", 0.0).wait == 0
    assert turns.ask(2, "x", 0.5) is turns.ask(3, "x", 0.5) is None
    assert turns.ask(2, "y", 0.5)
    turns.hand_back(1, "x", 0.25, 1.0)
    assert turns.ask(1, "x", 1.0) is turns.ask(3, "x", 1.0) is None
    turn = turns.ask(2, "x", 1.125)
    assert (turn.wait, turn.contended) == (0.125, True)


def test_a_turn_that_is_never_handed_back_lapses_after_its_last_request_must_have_ended():
    turns = AddressTurns(longest_request=30)
    turns.ask(1, "x", 0.0)
    assert turns.ask(2, "x", 35.9) is None
    assert turns.ask(2, "x", 36.0)
    turns.hand_back(1, "x", 0, 36.1)
    assert turns.ask(3, "x", 36.2) is None


def test_a_turn_is_long_unless_a_task_is_waiting_and_is_recalled_when_one_asks():
    turns = AddressTurns(longest_request=30)
    assert turns.offer(1, "x", 0.0).duration == 6
    assert turns.offer(2, "x", 0.1) is None
    assert turns.take_recalls(1) == set()
    assert turns.ask(2, "x", 0.2) is turns.ask(3, "x", 0.2) is None
    assert (turns.take_recalls(1), turns.take_recalls(1)) == ({"x"}, set())
    turns.hand_back(1, "x", 0.0, 0.3)
    assert turns.offer(1, "x", 0.3) is None
    assert turns.ask(2, "x", 0.4).duration == 2
