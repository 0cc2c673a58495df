"""The command line: `python -m rankwise info`."""

import argparse
import sys

import rankwise


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m rankwise")
    parser.add_argument("--version", action="version", version=f"rankwise {rankwise.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("info", help="show what rankwise finds here, and how to get what it lacks")
    parser.parse_args()

    from rankwise import _info  # not before it is needed: `--help` should be quick

    return _info.show()


if __name__ == "__main__":
    sys.exit(main())
