"""Print the milliseconds of numba_lookup.py for another top k, which must be a multiple of 5.

python numba_top.py K CACHE.h5 [TABLE.npy]
"""

import sys

import numba_lookup
import numpy as np

if __name__ == "__main__":
    top, cache, *table = sys.argv[1:]
    # numba reads this when it compiles, at the first call.
    numba_lookup.TOP = int(top)
    print(numba_lookup.median_ms(cache, np.load(table[0]) if table else None))
