name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: dtolnay/rust-toolchain@1.95.0
        with:
          components: clippy, rustfmt
      - uses: Swatinem/rust-cache@v2
      - run: .ci/install-adapter
      - uses: mamba-org/setup-micromamba@v3
      - run: .ci/install-seaweedfs "$RUNNER_TEMP/seaweedfs" && echo "$RUNNER_TEMP/seaweedfs/bin" >> "$GITHUB_PATH"
      # The full-disk test mounts a small disk in a user namespace.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: cargo xtask lint
      - run: cargo xtask test
