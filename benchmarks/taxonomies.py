"""How many generated and disturbed taxonomies are read, stopped at or misread.

python benchmarks/taxonomies.py [COUNT [FIRST_SEED]]
"""

import logging
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from generated_taxonomies import case, outcome

if __name__ == "__main__":
    logging.disable()
    count = int(sys.argv[1]) if sys.argv[1:] else 10_000
    first = int(sys.argv[2]) if sys.argv[2:] else 0
    with TemporaryDirectory() as folder:
        outcomes = {seed: outcome(seed, Path(folder)) for seed in range(first, first + count)}
    for seed, result in outcomes.items():
        if result == "misread":
            print(f"Misread: seed {seed} ({case(seed)[2]})")
    print(dict(Counter(outcomes.values())))
