from faults.rounds import run


def test_a_few_kills_lose_nothing_and_leave_nothing(hearth_binary, python_libraries, tmp_path):
    acknowledged = run(hearth_binary, tmp_path, rounds=5, seed=1, report=print)
    assert {"writes", "uploads", "builds", "pulls"} <= acknowledged.keys()
