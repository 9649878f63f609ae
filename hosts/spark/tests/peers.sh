# Sourced in the repository's root. Installs Spark 4.1 and its Delta in $older, beside the other peers.

source tests/interop/peers.sh

older="$PHOTIC_PEERS/spark-4.1"
older_pins() { cat hosts/spark/tests/{requirements.txt,pom.xml}; }
if ! older_pins | cmp -s - "$older/pins"; then
    rm -rf "$older"/{pins,jars}
    python3 -m venv "$older/python"
    "$older/python/bin/pip" install --quiet --no-compile -r hosts/spark/tests/requirements.txt
    mvn --batch-mode --quiet --file hosts/spark/tests/pom.xml dependency:copy-dependencies \
        -DincludeGroupIds=io.delta,io.unitycatalog,org.apache.hadoop,software.amazon,org.reactivestreams \
        -DexcludeArtifactIds=hadoop-client-api,hadoop-client-runtime \
        -Dmaven.repo.local="$PHOTIC_PEERS/maven" -DoutputDirectory="$older/jars"
    older_pins >"$older/pins"
fi
