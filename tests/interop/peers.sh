# Sourced in the repository's root. Installs the other engines in $PHOTIC_PEERS, and sets $target.

for tool in python3 java mvn micromamba curl; do
    if ! command -v "$tool" >/dev/null; then
        echo "error: $tool is not on the PATH; docs/internals/testing.md lists what these tests need" >&2
        exit 1
    fi
done

target="$(cargo metadata --format-version 1 --no-deps |
    python3 -c 'import json, sys; print(json.load(sys.stdin)["target_directory"])')"
export PHOTIC_PEERS="${PHOTIC_PEERS:-$target/interop}"

# The peers are installed anew when a pin changes, or when an installation was cut short.
pins() { cat tests/interop/{requirements.txt,pom.xml,{catalog,iceberg}/pom.xml} benches/delta/conda.txt; }
if ! pins | cmp -s - "$PHOTIC_PEERS/pins"; then
    rm -rf "$PHOTIC_PEERS"/{pins,python,jars,catalog,iceberg,conda}
    python3 -m venv "$PHOTIC_PEERS/python"
    "$PHOTIC_PEERS/python/bin/pip" install --quiet --no-compile -r tests/interop/requirements.txt
    # Spark has its own versions of all that Delta's jars depend on.
    mvn --batch-mode --quiet --file tests/interop/pom.xml dependency:copy-dependencies \
        -DincludeGroupIds=io.delta,io.unitycatalog \
        -Dmaven.repo.local="$PHOTIC_PEERS/maven" -DoutputDirectory="$PHOTIC_PEERS/jars"
    mvn --batch-mode --quiet --file tests/interop/catalog/pom.xml dependency:copy-dependencies \
        -Dmaven.repo.local="$PHOTIC_PEERS/maven" -DoutputDirectory="$PHOTIC_PEERS/catalog"
    mvn --batch-mode --quiet --file tests/interop/iceberg/pom.xml dependency:copy-dependencies \
        -Dmaven.repo.local="$PHOTIC_PEERS/maven" -DoutputDirectory="$PHOTIC_PEERS/iceberg"
    micromamba create --yes --quiet --prefix "$PHOTIC_PEERS/conda" \
        --channel conda-forge --file benches/delta/conda.txt
    pins >"$PHOTIC_PEERS/pins"
fi

# The readers of January 2025 have pins of their own, and need an environment of their own.
if ! cmp -s tests/interop/old_readers.txt "$PHOTIC_PEERS/old/pins"; then
    rm -rf "$PHOTIC_PEERS/old"
    python3 -m venv "$PHOTIC_PEERS/old"
    "$PHOTIC_PEERS/old/bin/pip" install --quiet --no-compile -r tests/interop/old_readers.txt
    cp tests/interop/old_readers.txt "$PHOTIC_PEERS/old/pins"
fi
