"""Makes the tests' jobs write whole lines: under -u, the pieces of ranks' lines would mix."""

import sys

for stream in (sys.stdout, sys.stderr):
    if stream.write_through:
        stream.reconfigure(line_buffering=True, write_through=False)
