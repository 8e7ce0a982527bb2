"""The cache that spills to disk."""

import random

from sitecrawl.storage.cache import SpillingCache


def test_it_agrees_with_a_dictionary_and_keeps_little_in_memory():
    chance, cache, model = random.Random(1), SpillingCache(), {}
    for step in range(120_000):
        key, action = str(chance.randrange(30_000)), chance.random()
        if step == 90_000:
            cache.clear()
            model.clear()
        elif action < 0.1:
            cache.discard(key)
            model.pop(key, None)
        else:
            cache.recall([key, "unknown"])
            assert (key in cache.recent) == (key in model)
            if key not in model:
                cache.recent[key] = model[key] = None if action > 0.9 else step
            assert cache.recent[key] == model[key]
        assert len(cache.recent) < 11_000
    assert len(model) > 15_000
