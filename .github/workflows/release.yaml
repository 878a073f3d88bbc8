# Publishes a release when a version tag is pushed. The logic is in tools/release, so that it can
# also be run without GitHub.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

concurrency: release

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    env:
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v6
        with: {fetch-depth: 0, persist-credentials: false}
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - run: tools/release/run check-tag "$GITHUB_REF_NAME"
      - name: Allow the user namespaces in which the tests run the image
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  pack:
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    # This container's glibc is copied into the image. It is also the oldest glibc on which the
    # binary in the release archive is sure to run.
    container: docker.io/library/rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - run: apt-get update && apt-get install --yes python3-venv libc6 libgcc-s1
      - run: make dist DIST=dist
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.architecture }}
          path: dist/*-linux-*
          if-no-files-found: error

  publish:
    needs: [test, pack]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
      id-token: write
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - uses: actions/download-artifact@v7
        with: {path: dist, merge-multiple: true}
      - name: Log in, for crane, Helm and cosign
        env:
          TOKEN: ${{ github.token }}
        run: tools/run crane auth login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
      - run: tools/release/run publish dist "ghcr.io/$GITHUB_REPOSITORY_OWNER" --keyless
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
