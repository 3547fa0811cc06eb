#!/bin/sh
# `npm start`: from a fresh clone to a running quickstart.
set -eu
. "$(dirname "$0")/setup.sh"
cd "$checkout"

lab up
echo "lab: building the package..." >&2
npm run --silent build
lab exec pulumi stack select --create quickstart
lab exec pulumi up --yes

cat <<'END'

The quickstart is up. Its program is examples/quickstart/index.ts. From here:

  npm run lab -- exec pulumi preview    see what an edit would change
  npm run lab -- exec pulumi destroy    delete what the stack made
  npm run lab -- down                   stop the lab
END

url=$(lab exec pulumi stack output url)
printf '\nIts container answers at %s:\n\n' "$url"
lab exec curl --fail --silent --show-error --max-time 30 "$url"
