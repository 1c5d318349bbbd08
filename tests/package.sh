#!/usr/bin/env bash
# Installs the last commit as a user would, outside the checkout, and uses it there.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d "${TMPDIR:-/tmp}/okaeri package.XXXXXX")
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT
cd "$scratch"

"${PYTHON:-python3}" -m venv env
export PATH="$scratch/env/bin:$PATH"
python -m pip wheel --quiet --no-deps "git+file://$checkout"
python -m pip install --quiet --constraint "$checkout/constraints.txt" okaeri-*.whl

python - <<'PYTHON'
from importlib.metadata import files

tops = {file.parts[0] for file in files("okaeri")} - {".."}
assert all(top.startswith("okaeri") for top in tops), tops
PYTHON

okaeri demo --size 0.05
okaeri -C okaeri-demo up > up.log &
for _ in $(seq 90); do grep -q Service up.log && break || sleep 1; done
curl --fail --silent --header 'Content-Type: application/json' --data '{"user_id": "u7", "k": 1}' \
    "$(awk '/^Service/ {print $2}' up.log)/v1/recommend" | grep item_id
echo "The package works."
