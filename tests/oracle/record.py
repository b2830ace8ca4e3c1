"""Record R's answers, so that the tests need no R: python -m tests.oracle.record [name ...]"""

import sys

from tests.oracle.exchange import record
from tests.oracle.requests import REQUESTS

if __name__ == "__main__":
    for name in sys.argv[1:] or REQUESTS:
        record(name, REQUESTS[name]())
