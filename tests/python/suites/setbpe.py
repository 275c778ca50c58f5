from . import Cases, Context, reference


def cases(context: Context) -> Cases:
    train, rng = reference("setbpe_train").train_spatial, context.rng
    for _ in range(context.size(8, 80)):
        dimensions = context.pick([1, 2, 3, 5, 7, 14, context.size(9, 128)])
        most_bins = 3 if dimensions > 14 else context.pick([2, 6, 40])
        bins = rng.integers(1, most_bins, size=dimensions, endpoint=True)
        rows = context.between(1, context.size(400, 20_000) // (dimensions + 4))
        codes = (rng.random((rows, dimensions)) ** 2 * bins).astype(int)
        codes[:, 1:][rng.random((rows, dimensions - 1)) < context.pick([0, 0.2])] = -1
        weights = rng.integers(0, context.pick([2, 4, 10**6, 10**10]), size=rows)
        weights[0] += 1
        vocab_size = int(bins.sum()) + context.between(0, context.size(80, 600))

        vocabulary, report = train(codes, weights, bins.tolist(), vocab_size=vocab_size)
        given = {
            "bins": bins.tolist(),
            "cells": codes.flatten().tolist(),
            "weights": weights.tolist(),
            "vocab_size": vocab_size,
        }
        report = {key: value for key, value in report.items() if not key.startswith("sparse_")}
        yield given, {"merges": vocabulary.merges, "report": report}
