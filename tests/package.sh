#!/usr/bin/env bash
# Installs the last commit as a user would, outside the checkout, and uses it there.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d "${TMPDIR:-/tmp}/okaeri package.XXXXXX")
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT
cd "$scratch"

"${PYTHON:-python$(cat "$checkout/.python-version")}" -m venv env
export PATH="$scratch/env/bin:$PATH"
python -m pip wheel --quiet --no-deps "git+file://$checkout"
python -m pip install --quiet --constraint "$checkout/constraints.txt" okaeri-*.whl

git -C "$checkout" ls-tree -r --name-only HEAD app flows models serving sql tasks > committed
python - <<'PYTHON'
from importlib.metadata import files
from pathlib import Path

import okaeri

tops = {file.parts[0] for file in files("okaeri")} - {".."}
assert all(top.startswith("okaeri") for top in tops), tops
committed = {f"okaeri/{name}" for name in Path("committed").read_text().splitlines()}
assert not (missing := committed - set(map(str, files("okaeri")))), missing
assert all(getattr(okaeri, name) for name in okaeri.__all__)
PYTHON

answers() {
    curl --fail --silent --retry 60 --retry-delay 1 --retry-connrefused \
        --json '{"user_id": "u7", "k": 1}' "$1/v1/recommend" | grep item_id
}

opens() {
    echo "user = okaeri:$(cat okaeri-demo/secret)" |
        curl --config - --fail --silent --location --output /dev/null "$1"
}

use() {
    okaeri demo --size 0.05 2>&1 | tee demo.log
    if grep -iE 'warning|leaked' demo.log; then exit 1; fi
    okaeri -C okaeri-demo up > up.log &
    for _ in $(seq 90); do grep -q Service up.log && break || sleep 1; done
    service=$(awk '/^Service/ {print $2}' up.log)
    answers "$service"
    opens "$(awk '/^Prefect UI/ {print $3}' up.log)"
    opens "$service"
    opens "$(awk '/^MLflow UI/ {print $3}' up.log)"
    kill $! && wait $!
    rm up.log
    okaeri -C okaeri-demo serve --port "${service##*:}" &
    answers "$service"
    kill $! && wait $!
}

use
python -m pip install --quiet --force-reinstall --no-deps "git+file://$checkout"
use
echo "The package works, from a wheel and from a URL."
