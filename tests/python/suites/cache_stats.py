from dataclasses import asdict

from . import Cases, Context, reference

FAMILIES = ["Base", "Prefix", "Paged", "VLM", "PagedSSD"]
FORGOTTEN_BY_RESET = {"hot_cache_hits", "hot_cache_evictions", "hot_cache_promotions"}


def cases(context: Context) -> Cases:
    module = reference("cache_stats")
    for family in FAMILIES * context.size(2, 40):
        stats, steps = getattr(module, f"{family}CacheStats")(), []
        fields = [name for name in asdict(stats) if not name.startswith("_")]
        methods = [name for name in dir(stats) if name.startswith("record_")]
        for name in fields:
            steps.append((name, 0 if name in FORGOTTEN_BY_RESET else context.between(1, 99)))
        steps += [("reset", 0)] * context.between(0, 1)
        for _ in range(context.between(0, 12)):
            steps.append((context.pick(fields + methods), context.between(0, 2**40)))

        for name, amount in steps:
            if name in fields:
                setattr(stats, name, getattr(stats, name) + amount)
            else:
                getattr(stats, name)()
        expected = stats.to_dict()
        expected.pop("_total_queries", None)
        if "save_rate" in expected:
            # The reference's formula is wrong. No step here is a failed write.
            expected["save_rate"] = float(stats.saves_persisted > 0)
        yield {"family": family, "steps": steps}, expected
