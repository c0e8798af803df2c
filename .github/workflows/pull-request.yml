name: Pull request

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    # The baseline of lavapipe-debian is that of Debian 12's Mesa.
    container: rust:1-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: target
          key: target-${{ hashFiles('Cargo.lock') }}
      - name: Formatting, lints and tests
        run: .ci/run
      - name: Our tests on lavapipe, against its baseline
        run: scripts/nightly lavapipe-debian 1/1 results
        env:
          WARPCHECK_CASES: 0
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: results
          path: results
