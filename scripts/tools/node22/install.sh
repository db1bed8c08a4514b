#!/usr/bin/env bash
# Pi needs Node.js 22.19 or later. Puts one at $1/bin/node.
set -euo pipefail

if command -v micromamba >/dev/null; then
  rmdir "$1"
  micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge nodejs=22.22.3 >&2
elif node -e 'const [major, minor] = process.versions.node.split(".").map(Number); process.exit(major * 100 + minor >= 2219 ? 0 : 1)'; then
  mkdir "$1/bin"
  ln -s "$(node -p process.execPath)" "$1/bin/node"
else
  echo "error: the tests need Node.js 22.19 or later, or micromamba to install it" >&2
  exit 1
fi
