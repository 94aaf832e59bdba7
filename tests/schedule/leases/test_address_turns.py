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
    assert turns.ask(2, "x", 31.9) is None
    assert turns.ask(2, "x", 32.0)
    turns.hand_back(1, "x", 0, 32.1)
    assert turns.ask(3, "x", 32.2) is None
