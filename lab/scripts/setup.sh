# shellcheck shell=sh
# What the scripts in this folder need before they can run on a fresh clone.
checkout=$(cd "$(dirname "$0")/../.." && pwd)

ensure_python() {
  /usr/bin/python3 -c 'import ensurepip' 2>/dev/null && return
  if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
    echo "lab: Python is missing. On Debian 12, run: sudo apt-get install python3-venv" >&2
    exit 1
  fi
  echo "lab: installing Debian's python3-venv..." >&2
  apt-get -qq update
  DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends python3-venv >/dev/null
}

ensure_node_modules() {
  stamp="$checkout/node_modules/.installed-lock"
  cmp -s "$checkout/package-lock.json" "$stamp" && return
  echo "lab: installing npm packages..." >&2
  if [ -e "$stamp" ]; then verb=install; else verb=ci; fi
  (cd "$checkout" && npm "$verb" --ignore-scripts --no-audit --no-fund --loglevel=error >&2)
  cp "$checkout/package-lock.json" "$stamp"
}

lab() {
  sh "$checkout/lab/scripts/lab.sh" "$@"
}
