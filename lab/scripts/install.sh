#!/bin/sh
# `npm run test:install`: installs the committed package as a stranger would, and runs it against the lab.
# It reaches the npm registry, which the tests inside the lab cannot.
set -eu
. "$(dirname "$0")/setup.sh"

work=$(mktemp -d)
export LAB_STATE="/var/lib/pulumi-private-cloud-lab/install-$$"
trap 'lab wipe; rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
lab up pulumi libvirt

fail() {
  echo "install: $1" >&2
  exit 1
}

cd "$checkout"
repository="git+file://$checkout#$(git rev-parse HEAD)"
npx --yes publint@0.3 --strict
tarball="$work/$(npm pack --silent --pack-destination "$work")"
tar -tzf "$tarball" | grep -vE '^package/(dist/(cli|sdk|provider)/|docs/|examples/|package.json|[A-Z]+.md|LICENSE)' &&
  fail "the tarball holds the files above, which users do not need"

tar -xzf "$tarball" -C "$work"
grep -oP '\]\(\K(?!https:)[^)#]+' README.md | while read -r link; do
  [ -e "$work/package/$link" ] || fail "the README links to $link, which the tarball lacks"
done

# The same code as a later version, to upgrade to.
(cd "$work/package" && npm pkg set version=999.0.0)
tar -czf "$work/later.tgz" -C "$work" package

volumes() {
  lab exec virsh --quiet vol-list default | grep -c installed- || true
}

# Arguments: the package manager, the module format, and what to install.
try() {
  echo "install: $1, $2, $3" >&2
  mkdir "$work/project" && cd "$work/project"
  printf 'name: stranger\nruntime: { name: nodejs, options: { typescript: false } }\n' >Pulumi.yaml
  printf '{ "type": "%s", "main": "index.js" }\n' "$2" >package.json
  # pnpm builds a package from git only when it is told that it may, for that very commit.
  echo "onlyBuiltDependencies: ['pulumi-private-cloud@$repository']" >pnpm-workspace.yaml
  case $2 in
  module) echo 'import { LibvirtVolume } from "pulumi-private-cloud";' ;;
  commonjs) echo 'const { LibvirtVolume } = require("pulumi-private-cloud");' ;;
  esac >index.js
  echo 'new LibvirtVolume("installed", { sizeGiB: 1 });' >>index.js
  $1 add --loglevel=error @pulumi/pulumi@3.248.0 "$3"

  lab exec pulumi stack select --create dev
  lab exec pulumi up --yes --skip-preview
  [ "$(volumes)" = 1 ] || fail "up made no volume"
  # shellcheck disable=SC2016 # The variable is the lab's.
  lab exec sh -c 'node_modules/.bin/pulumi-private-cloud adopt --uri "$LIBVIRT_DEFAULT_URI"' | grep -q installed- ||
    fail "adopt did not find the volume"

  $1 add --loglevel=error "$work/later.tgz"
  mv "$work/project" "$work/moved" && cd "$work/moved"
  lab exec pulumi preview --stack dev --expect-no-changes
  lab exec pulumi destroy --stack dev --yes --skip-preview --remove
  [ "$(volumes)" = 0 ] || fail "destroy left the volume"
  cd "$work" && rm -rf moved
}

try npm commonjs "$tarball"
try npm module "$repository"
try "npx --yes pnpm@10" module "$tarball"
try "npx --yes pnpm@10" commonjs "$repository"
echo "install: all four ways work" >&2
