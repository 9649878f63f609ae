# Sourced in the repository's root. Defines `deny`, which runs a pinned cargo-deny.

deny() {
    local version=0.19.0
    local prefix="$PWD/target/ci-tools/cargo-deny-$version"
    if [[ ! -x "$prefix/bin/cargo-deny" ]]; then
        micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "cargo-deny=$version"
    fi
    "$prefix/bin/cargo-deny" --locked --workspace check "$@"
}
