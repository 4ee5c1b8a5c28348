#!/bin/sh
# Opens the wizard. Finder runs this in Terminal, which shows the first start's progress.
# Where Python is missing, macOS's own python3 offers to install it.
PATH="$PATH:/opt/homebrew/bin:/usr/local/bin:/usr/bin"
exec python3 "$(dirname -- "$0")/start.py" "$@"
