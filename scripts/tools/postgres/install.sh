#!/usr/bin/env bash
# Links $1/bin to the programs of a PostgreSQL server. It is the system's, because PostgreSQL does
# not run as root, and the user that the tests then start it as may not be able to read this checkout.
set -euo pipefail

find_server() {
  local folder
  for folder in /usr/lib/postgresql/*/bin "$(pg_config --bindir 2>/dev/null)"; do
    [[ -x $folder/initdb ]] && ln -sfn "$folder" "$1/bin"
  done
  [[ -e $1/bin ]]
}

if ! find_server "$1" && [[ $EUID == 0 ]] && command -v apt-get >/dev/null; then
  # Without this, Debian would make and start a server of its own.
  setting=/etc/postgresql-common/createcluster.d/sluicegate-tests.conf
  mkdir -p "$(dirname "$setting")"
  trap 'rm -f "$setting"' EXIT
  echo "create_main_cluster = false" >"$setting"
  { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends postgresql; } >&2
fi
find_server "$1" || { echo "error: the tests need the server of PostgreSQL 15 or later; install it" >&2; exit 1; }
