from typing import Any

import h5py
import numpy as np
import torch

from . import Cases, Context, floats, reference

LAYOUTS: list[tuple[str, str, dict[str, Any]]] = [
    ("f2", "i2", {}),
    ("f2", "i2", {"compression": "gzip", "shuffle": True}),
    ("f4", "i8", {"compression": "lzf"}),
    ("f4", "i4", {}),
    (">f2", ">i2", {}),
    ("f2", "u2", {"chunks": (3, 7, 2), "compression": "lzf", "shuffle": True, "fletcher32": True}),
    (">f8", ">u8", {"chunks": True, "compression": "gzip", "fletcher32": True}),
    ("f2", "i4", {"chunks": (1, 9, 1), "maxshape": (None, None, None)}),
    ("f4", "i2", {"chunks": (2, 10, 2), "fletcher32": True, "maxshape": (None, 999, 99)}),
]


def untied_rows(context: Context, cells: int, genes: int, stored: int, top_k: int) -> Any:
    """One gene's row in each cell. No pair ties at rank k, where torch's choice is arbitrary."""
    while True:
        pool = context.rng.permutation(genes)[: 2 * stored]
        columns = np.stack([context.rng.permutation(pool)[:stored] for _ in range(cells)])
        values = (context.rng.random((cells, stored)) ** 3 + 1e-5).astype(np.float16)
        dense = np.zeros((cells, genes + 1), np.float32)
        np.put_along_axis(dense, columns, values, axis=1)
        ranked = -np.sort(-abs(dense[:, None] - dense[None]), axis=-1)
        last, following = ranked[..., top_k - 1], ranked[..., top_k]
        if not np.any((last == following) & (last > 0)):
            return values, columns


def cases(context: Context) -> Cases:
    module, rng = reference("sparse_delta"), context.rng
    for index in range(context.size(3, 18)):
        # Over 500 valid genes, the statistics sample them.
        genes = 620 if index % 4 == 0 else context.between(10, context.size(20, 150))
        stored = context.between(2, min(genes, context.size(2 if genes > 500 else 9, 70)))
        cells, width = context.between(4, context.size(4, 7)), context.size(2, 70) - index % 2
        top_k = context.between(1, min(genes, 2 * stored + 1))
        rows = [untied_rows(context, cells, genes, stored, top_k) for _ in range(genes)]
        values, columns = (np.stack(side, axis=1) for side in zip(*rows, strict=True))
        names = [f"cell é{row}" for row in range(cells)]
        names[-1] = names[context.pick([0, -1])]
        table = rng.standard_normal((genes, width)).astype(np.float32).round(2)

        path, has_basis = context.out / f"attention{index}.h5", index % 2 == 0
        value_type, column_type, filters = LAYOUTS[index % len(LAYOUTS)]
        version = "latest" if index > 2 and index % 2 else "earliest"
        with h5py.File(path, "w", libver=version, userblock_size=context.pick([0, 512])) as file:
            file.create_dataset("attn_values", data=values.astype(value_type), **filters)
            file.create_dataset("attn_indices", data=columns.astype(column_type), **filters)
            file["cell_names"] = np.array(names, dtype=h5py.string_dtype())
            if index % 3 != 1:
                file["valid_gene_mask"] = rng.random(genes) > 0.1
            if has_basis:
                file["pca_basis"] = table

        settings = {
            "top_k": top_k,
            "target_std": context.pick([1.0, 0.25]),
            "norm_n_pairs": context.between(20, 70),
            "seed": context.between(0, 2**32 - 1),
        }
        if has_basis:
            cache = module.SparsePCADeltaCache(path, **settings)
        else:
            cache = module.SparseTopkEmbCache(path, torch.from_numpy(table), **settings)
        sources, targets = ([context.pick(names[1:-1]) for _ in range(4)] for _ in range(2))
        subset = torch.from_numpy(rng.integers(genes, size=context.size(4, 20)))
        given = settings | {
            "file": path.name,
            "table": None if has_basis else floats(table),
            "width": width,
            "pairs": list(zip(sources, targets, strict=True)),
            "genes": subset.tolist(),
        }
        expected = {
            "mean": floats(cache.norm_mean),
            "variance": floats(cache.norm_var),
            "raw": floats(cache._compute_features(sources, targets, subset, "cpu")),
            "normalized": floats(cache.lookup_delta(sources, targets, subset)),
        }
        yield given, expected
