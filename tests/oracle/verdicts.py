"""For each random model, how many comparisons with R there are, and the verdicts that are not "same".

The tests fail on any other verdict. After a change that is meant to depart from R, `python -m tests.oracle.verdicts`
writes them again; read the difference, and change the totals in tests/test_against_r.py to match.
"""

import json
import warnings
from pathlib import Path

from tests.oracle.exchange import recorded
from tests.oracle.random_models import outcomes

PINNED = Path(__file__).parent / "recorded" / "verdicts.json"

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    random, lines = recorded("random"), []
    for seed, request in random["requests"].items():
        found = {name: judge() for name, judge in outcomes(request, random["answers"][seed])}
        others = {name: verdict for name, verdict in found.items() if verdict != "same"}
        lines.append(f"{json.dumps(seed)}: {json.dumps({'count': len(found), 'others': others})}")
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
