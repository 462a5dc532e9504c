import asyncio

import pytest

from chessdiff.server.batching import Batcher


def doubler(size=64):
    batches = []

    def work(items):
        batches.append(items)
        return [2 * int(item) for item in items]

    return Batcher(work, size, lambda item: len(str(item))), batches


def together(*calls):
    async def all_of_them():
        return await asyncio.gather(*calls, return_exceptions=True)

    return asyncio.run(all_of_them())


def test_parts_share_a_batch_and_each_gets_its_own_outputs():
    batcher, batches = doubler()
    assert together(batcher([1]), batcher([2, 3]), batcher([]), batcher([4])) == [[2], [4, 6], [], [8]]
    assert batches == [[1, 2, 3, 4]]


def test_a_full_batch_takes_no_more():
    batcher, batches = doubler(size=2)
    together(*(batcher([number]) for number in range(5)))
    assert batches == [[0, 1], [2, 3], [4]]


def test_heavy_items_make_small_parts_and_batches():
    batcher, batches = doubler(size=3)
    assert list(batcher.parts_of([1, 2, 3, 100, 10, 20, 4])) == [[1, 2, 3], [100], [10, 20], [4]]
    together(batcher([5]), batcher([100]), batcher([1]), batcher([2]))
    assert batches == [[5], [100], [1, 2]]


def test_a_part_that_breaks_the_batch_fails_alone():
    batcher, _ = doubler()
    first, broken, last = together(batcher([1]), batcher(["x"]), batcher([3]))
    assert (first, last) == ([2], [6])
    assert isinstance(broken, ValueError)


@pytest.mark.parametrize("item", [1, "x"])
def test_a_request_that_gives_up_leaves_the_others_their_outputs(item):
    batcher, batches = doubler()

    async def scene():
        leaving, staying = asyncio.create_task(batcher([item])), asyncio.create_task(batcher([2]))
        await asyncio.sleep(0)
        leaving.cancel()
        return await staying

    assert asyncio.run(scene()) == [4]
    assert batches == [[2]]


def test_a_batch_waits_for_the_clients_that_were_just_answered(monkeypatch):
    monkeypatch.setattr("chessdiff.server.batching._PAUSE", 60)
    batcher, batches = doubler()

    async def client(number):
        for _ in range(3):
            await batcher([number])
            await asyncio.sleep(0.005 * number)

    together(*map(client, range(4)))
    assert list(map(len, batches)) == [4, 4, 4]
