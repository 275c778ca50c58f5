name: Release

on:
  workflow_dispatch:
    inputs:
      crates:
        description: Only these crates, with spaces between
        default: ""
      publish:
        description: Upload and tag them, which cannot be undone
        type: boolean
        default: false
  schedule:
    - cron: "0 4 * * 4"

permissions:
  contents: read

concurrency: release

jobs:
  tests:
    uses: ./.github/workflows/ci.yml

  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      matrix:
        task: [features, outside, fuzz]
    steps:
      - uses: actions/checkout@v6
      - uses: dtolnay/rust-toolchain@1.95.0
        with:
          components: clippy
      - run: cargo xtask ${{ matrix.task }}
      - if: failure() && matrix.task == 'fuzz'
        uses: actions/upload-artifact@v7
        with:
          path: fuzz/seeds

  release:
    if: github.event_name == 'workflow_dispatch'
    needs: [tests, checks]
    runs-on: ubuntu-latest
    timeout-minutes: 90
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
      - uses: dtolnay/rust-toolchain@1.95.0
      - run: |
          read -ra crates <<< "$CRATES"
          cargo xtask release ${{ inputs.publish && '--publish' || '' }} -- "${crates[@]}"
        env:
          CRATES: ${{ inputs.crates }}
          CARGO_REGISTRY_TOKEN: ${{ inputs.publish && secrets.CARGO_REGISTRY_TOKEN || '' }}
      # Also after a failure, for the crates that were published before it.
      - if: always() && inputs.publish
        run: git push --tags
