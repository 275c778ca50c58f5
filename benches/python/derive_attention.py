"""Write another cache from one of make_attention.py's, with its table.

python derive_attention.py CACHE.h5 OUT.h5 unsorted|signed        # the same cells
python derive_attention.py CACHE.h5 OUT.h5 plain|gzip|lzf         # each cell four times
"""

import shutil
import sys
from pathlib import Path

import h5py
import numpy as np

NAMES = ("attn_values", "attn_indices")


def derive(source: h5py.File, out: h5py.File, kind: str) -> None:
    cells, genes, stored = source[NAMES[0]].shape
    copies, rng = 1 if kind in ("unsorted", "signed") else 4, np.random.default_rng(0)
    layout = {"chunks": (1, genes, stored), "compression": kind} if kind in ("gzip", "lzf") else {}
    for name in NAMES:
        out.create_dataset(name, (copies * cells, genes, stored), source[name].dtype, **layout)
    for cell in range(cells):
        values, columns = (source[name][cell] for name in NAMES)
        if kind == "unsorted":
            order = rng.random(values.shape).argsort(axis=1)
            values, columns = (np.take_along_axis(x, order, axis=1) for x in (values, columns))
        elif kind == "signed":
            values[rng.random(values.shape) < 0.5] *= -1
        for name, rows in zip(NAMES, (values, columns), strict=True):
            out[name][cell] = rows
            for copy in range(cell + cells, copies * cells, cells):
                if layout:
                    mask, chunk = out[name].id.read_direct_chunk((cell, 0, 0))
                    out[name].id.write_direct_chunk((copy, 0, 0), chunk, mask)
                else:
                    out[name][copy] = rows
    names = [f"c{cell}" for cell in range(copies * cells)]
    out["cell_names"] = np.array(names, dtype=h5py.string_dtype())
    for name in ("valid_gene_mask", "pca_basis"):
        out[name] = source[name][:]


if __name__ == "__main__":
    source_path, out_path = map(Path, sys.argv[1:3])
    with h5py.File(source_path) as source, h5py.File(out_path, "w") as out:
        derive(source, out, sys.argv[3])
    shutil.copy(*(path.with_suffix(".table.npy") for path in (source_path, out_path)))
