# Sourced in the repository's root. Builds a debug Python package, and puts it on the PYTHONPATH.

shopt -s extglob
source tests/interop/peers.sh

# With the features of `cargo test --workspace`. maturin's would compile DataFusion a second time.
cargo build --locked --workspace --lib --test cli --quiet
rm -rf "$target/python"
cp -R hosts/python/python "$target/python"
cp "$target"/debug/libphotic_native.@(so|dylib) "$target/python/photic/_native.abi3.so"

export PYTHONPATH="$target/python"
