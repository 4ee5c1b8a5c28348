#!/bin/sh
# Opens the wizard. Arguments are passed on, so `--auto ...` works too.
here=$(dirname -- "$(readlink -f -- "$0")")
PATH="${PATH:+$PATH:}/usr/local/bin:/usr/bin:/bin"
export PATH
if command -v python3 >/dev/null 2>&1; then
    exec python3 "$here/start.py" "$@"
fi
text="labready needs Python 3. Have an administrator install the package python3."
echo "$text" >&2
zenity --error --text="$text" 2>/dev/null || kdialog --error "$text" 2>/dev/null || xmessage -center "$text" 2>/dev/null
exit 3
